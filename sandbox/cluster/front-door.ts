import { createServer, type Server } from 'node:https';
import type { KubeRequest } from '../../shared/kube/transport.js';
import { certificate, readBody } from '../net.js';
import type { Timeline } from '../timeline.js';
import { Lost, type Wire } from '../wire.js';
import { authenticate } from './authenticator.js';
import { failure } from './routes.js';

/** The cluster's endpoint as the product sees it: HTTPS, then the wire, then either cluster. */
export const frontDoor = (wire: Wire, clock: Timeline): Server =>
  createServer(certificate, async (request, response) => {
    const token = request.headers.authorization?.replace('Bearer ', '');
    const who = authenticate(token);
    const closed = new AbortController();
    // Aborting is slow, and a call that has had its whole answer leaves nothing to stop.
    response.on('close', () => response.writableEnded || closed.abort());
    try {
      const text = await readBody(request);
      const call: KubeRequest = {
        method: request.method as KubeRequest['method'],
        path: request.url ?? '',
        body: text ? JSON.parse(text) : undefined,
        contentType: request.headers['content-type'],
      };
      const { status, body, retryAfterSeconds, events } = who
        ? await clock.letPass(wire.kube(who, call, { token, stop: closed.signal }))
        : failure(401, 'Unauthorized');
      response.writeHead(status, {
        'content-type': typeof body === 'string' && !events ? 'text/plain' : 'application/json',
        date: new Date(clock.now()).toUTCString(),
        ...(retryAfterSeconds && { 'retry-after': String(retryAfterSeconds) }),
      });
      if (!events) return void response.end(typeof body === 'string' ? body : JSON.stringify(body));
      response.flushHeaders();
      for await (const event of events) response.write(`${JSON.stringify(event)}\n`);
      response.end();
    } catch (error) {
      if (!(error instanceof Lost) && !closed.signal.aborted) console.error(error);
      request.socket.destroy();
    }
  });
