import { createServer } from 'node:https';
import { certificate, readBody } from '../net.js';
import { failure, Lost } from '../wire.js';
import { authenticate } from './authenticator.js';

/** The cluster's endpoint as the product sees it: HTTPS, then the wire, then either cluster. */
export const frontDoor = (wire) =>
  createServer(certificate, async (request, response) => {
    const token = request.headers.authorization?.replace('Bearer ', '');
    const who = authenticate(token);
    const closed = new AbortController();
    response.on('close', () => closed.abort());
    try {
      const text = await readBody(request);
      const call = {
        method: request.method,
        path: request.url,
        body: text ? JSON.parse(text) : undefined,
        contentType: request.headers['content-type'],
      };
      const { status, body, retryAfterSeconds, events } = who
        ? await wire.kube(who, call, token, closed.signal)
        : failure(401, 'Unauthorized');
      const type = typeof body === 'string' ? 'text/plain' : 'application/json';
      response.writeHead(status, {
        'content-type': type,
        ...(retryAfterSeconds && { 'retry-after': retryAfterSeconds }),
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
