import * as http from 'node:http';
import * as https from 'node:https';
import { gunzipSync } from 'node:zlib';
import { SECOND, timeOf } from '../basics/time.js';

export interface KubeRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** With its query string. */
  path: string;
  body?: unknown;
  contentType?: string;
}

export interface KubeReply {
  status: number;
  /** Parsed if it is JSON, else text. */
  body: unknown;
  retryAfterSeconds?: number;
  /** The server's clock, to the second. */
  date?: number;
}

/** One attempt at one request. Any HTTP status is a reply; only a broken connection throws. */
export interface Transport {
  send(request: KubeRequest): Promise<KubeReply>;
  /** The events of a watch, until the server ends it or `stop` fires. */
  stream(path: string, stop: AbortSignal): AsyncIterable<unknown>;
}

export interface Endpoint {
  server: string;
  tls?: Pick<https.AgentOptions, 'ca'>;
  token?(): Promise<string>;
  /** For a proxy, or a kubeconfig's certificates. */
  agent?: http.Agent;
  /** A kubeconfig's credentials, in place of `token`. */
  headers?(): Promise<http.OutgoingHttpHeaders>;
}

const REQUEST_TIMEOUT = 10 * SECOND;
const LARGEST_CHUNK = 16 * 1024 * 1024;

/** A gzip stream ends with its unpacked size. Unpacking into one buffer of that size spares a copy of each page. */
const unzip = (bytes: Buffer): Buffer =>
  gunzipSync(bytes, { chunkSize: Math.min(bytes.readUInt32LE(bytes.length - 4) + 64, LARGEST_CHUNK) });

async function readBody(response: http.IncomingMessage): Promise<unknown> {
  const parts: Buffer[] = [];
  for await (const part of response) parts.push(part);
  const bytes = Buffer.concat(parts);
  const isZipped = response.headers['content-encoding'] === 'gzip';
  const text = (isZipped ? unzip(bytes) : bytes).toString();
  return text && response.headers['content-type']?.includes('json') ? JSON.parse(text) : text;
}

export function httpTransport(endpoint: Endpoint): Transport {
  const { server, tls, token } = endpoint;
  const protocol = server.startsWith('http:') ? http : https;
  const callAgent = endpoint.agent ?? new protocol.Agent({ keepAlive: true });
  // Stopping a watch closes its connection, so a watch must not take one that the next call could use.
  const watchAgent = endpoint.agent ?? new protocol.Agent();
  const base = server.replace(/\/+$/, '');

  async function open(
    request: KubeRequest,
    agent: http.Agent,
    encoding: string,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    const bearer = await token?.();
    const payload = request.body === undefined ? undefined : JSON.stringify(request.body);
    const headers = {
      accept: 'application/json',
      'accept-encoding': encoding,
      'user-agent': 'node-medic',
      ...(await endpoint.headers?.()),
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(payload && {
        'content-type': request.contentType ?? 'application/json',
        'content-length': Buffer.byteLength(payload),
      }),
    };
    return new Promise((resolve, reject) => {
      protocol
        .request(base + request.path, { ...tls, method: request.method, agent, headers, signal }, resolve)
        .on('error', reject)
        .end(payload);
    });
  }

  return {
    async send(request) {
      const timeout = AbortSignal.timeout(REQUEST_TIMEOUT);
      try {
        const response = await open(request, callAgent, 'gzip', timeout);
        const retryAfterSeconds = Number(response.headers['retry-after']) || undefined;
        const date = timeOf(response.headers.date);
        return { status: response.statusCode ?? 0, body: await readBody(response), retryAfterSeconds, date };
      } catch (error) {
        throw timeout.aborted ? new Error(`no answer from ${base} within ${REQUEST_TIMEOUT / SECOND} s`) : error;
      }
    },
    async *stream(path, stop) {
      const response = await open({ method: 'GET', path }, watchAgent, 'identity', stop);
      if (response.statusCode !== 200) {
        response.resume();
        throw new Error(`the watch was answered with ${response.statusCode}`);
      }
      let rest = '';
      for await (const part of response.setEncoding('utf8')) {
        const lines = (rest + part).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines) yield JSON.parse(line);
      }
    },
  };
}
