import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import type { StringMap } from '../shared/basics/collections.js';
import type { Config } from '../shared/config/schema.js';
import type { WebhookTarget } from '../shared/install/webhook.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { noticeTopicOf } from './aws/sns.js';
import { CLUSTER, LOOPBACK_ENV } from './loopback.js';
import { base64, certificate, closeServer, listen, readBody } from './net.js';

const HOST = fileURLToPath(new URL('lambda-host.mjs', import.meta.url));

export type FunctionName = keyof typeof TIMEOUT_SECONDS;

/** What an invocation gave, and what it cost. */
interface Outcome {
  result?: unknown;
  error?: string;
  ms?: number;
  peakMb?: number;
  requests?: string[];
}

export const bundlePath = (name: FunctionName): string =>
  fileURLToPath(new URL(`../dist/functions/${name}/index.mjs`, import.meta.url));

export const environmentFor = (config: Config, awsUrl?: string): StringMap => ({
  ...(config.notices && { NODE_MEDIC_NOTICE_TOPIC_ARN: noticeTopicOf(config) }),
  NODE_MEDIC_CLUSTER: CLUSTER,
  NODE_MEDIC_CONFIG: JSON.stringify(config),
  AWS_ENDPOINT_URL: awsUrl ?? LOOPBACK_ENV.AWS_ENDPOINT_URL,
});

/** A built bundle as Lambda runs it: one process for each invocation at a time, kept warm, with only its own environment. */
export class Bundle {
  /** Called with each line that the function logs. */
  onLog = (_line: string): unknown => undefined;
  private readonly all: ChildProcess[] = [];
  private readonly idle: ChildProcess[] = [];

  constructor(
    private readonly name: FunctionName,
    private readonly environment: StringMap,
    private readonly path = bundlePath(name),
    /** The Node that runs it. */
    private readonly execPath = process.execPath,
  ) {}

  async invoke(event: object = {}): Promise<Outcome> {
    const child = this.idle.pop() ?? (await this.coldStart());
    child.send({ event, timeout: TIMEOUT_SECONDS[this.name] * 1000 });
    const outcome = (await this.answer(child)) as Outcome;
    if (child.connected) this.idle.push(child);
    return outcome;
  }

  stop(): void {
    this.idle.length = 0;
    for (const child of this.all) child.kill('SIGKILL');
  }

  private async answer(child: ChildProcess): Promise<unknown> {
    const done = new AbortController();
    const ended = once(child, 'exit', done).then(() => [{ error: 'the process ended' }]);
    const [message] = await Promise.race([once(child, 'message', done), ended]);
    done.abort();
    return message;
  }

  private async coldStart(): Promise<ChildProcess> {
    const child = fork(HOST, [this.path], {
      execPath: this.execPath,
      execArgv: [],
      silent: true,
      env: { ...LOOPBACK_ENV, AWS_ACCESS_KEY_ID: this.name, ...this.environment },
    });
    this.all.push(child);
    for (const input of [child.stdout, child.stderr].filter((stream) => stream !== null))
      createInterface({ input }).on('line', (line) => this.onLog(line));
    if ((await this.answer(child)) !== 'ready') throw new Error(`${this.name} failed to start`);
    return child;
  }
}

export const urlEvent = (rawPath: string, body: string, method = 'POST'): object => ({
  version: '2.0',
  rawPath,
  body: base64(body),
  isBase64Encoded: true,
  requestContext: { http: { method } },
});

/** The admission bundle behind HTTPS, as a Function URL serves it. */
export async function serveAdmission(
  config: Config,
  secret: string,
): Promise<{ target: WebhookTarget; bundle: Bundle; close(): void }> {
  const bundle = new Bundle('admission', { ...environmentFor(config), NODE_MEDIC_WEBHOOK_SECRET: secret });
  const server = createServer(certificate, async (request, response) => {
    const { result = { statusCode: 502 } } = await bundle.invoke(
      urlEvent(request.url?.replace(/\?.*/, '') ?? '', await readBody(request), request.method),
    );
    const { statusCode, headers, body } = result as { statusCode: number; headers?: StringMap; body?: string };
    response.writeHead(statusCode, headers).end(body);
  });
  const target = { url: `https://127.0.0.1:${await listen(server)}/${secret}`, caBundle: base64(certificate.cert) };
  const close = () => {
    closeServer(server);
    bundle.stop();
  };
  return { target, bundle, close };
}
