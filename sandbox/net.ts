import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { generate } from 'selfsigned';

export async function listen(server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

export function closeServer(server) {
  server.close();
  server.closeAllConnections();
}

export async function readBody(request): Promise<string> {
  const parts = [];
  for await (const part of request) parts.push(part);
  return Buffer.concat(parts).toString();
}

/** One self-signed certificate for every server on loopback. As a client certificate it is a cluster admin's. */
export const certificate = await generate(
  [
    { name: 'commonName', value: 'sandbox' },
    { name: 'organizationName', value: 'system:masters' },
  ],
  {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
    ],
  },
).then((pems) => ({ cert: pems.cert, key: pems.private }));

export const base64 = (text) => Buffer.from(text).toString('base64');

/** Polls until `probe` gives something truthy, and gives that. */
export async function eventually(what, probe, seconds = 60) {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const result = await Promise.resolve(probe()).catch((error) => {
      if (Date.now() > deadline) throw error;
    });
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`timed out waiting until ${what}`);
    await delay(25);
  }
}
