import { createServer, type Server } from 'node:http';
import { readBody } from '../net.js';
import type { Timeline } from '../timeline.js';
import { Lost, type Wire } from '../wire.js';
import { AwsError } from './error.js';
import { protocolOf } from './protocols.js';

/** Every AWS service on one port. The caller is whoever the access key names. */
export const awsServer = (wire: Wire, clock: Timeline): Server =>
  createServer(async (request, response) => {
    const credential = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(request.headers.authorization ?? '');
    const [, who = '', service = ''] = credential ?? [];
    const protocol = protocolOf(service);
    response.setHeader('content-type', protocol.contentType);
    try {
      const [operation, input] = protocol.decode(request, await readBody(request));
      response.end(protocol.encode(operation, await clock.letPass(wire.aws(who, service, operation, input))));
    } catch (thrown) {
      if (thrown instanceof Lost) return void request.socket.destroy();
      const error = thrown instanceof AwsError ? thrown : new AwsError('InternalFailure', String(thrown), 500);
      response.writeHead(error.status, { 'x-amzn-errortype': error.code }).end(protocol.encodeError(error));
    }
  });
