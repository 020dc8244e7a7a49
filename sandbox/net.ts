import { once } from 'node:events';
import type { Server as HttpServer } from 'node:http';
import { type AddressInfo, createServer, type Server } from 'node:net';
import type { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { generate } from 'selfsigned';

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

export async function freePort(): Promise<number> {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

export function closeServer(server: Server & Pick<HttpServer, 'closeAllConnections'>): void {
  server.close();
  server.closeAllConnections();
}

/** Every call to a stand-in passes here, and `text` of node:stream/consumers takes several times as long. */
export const readBody = (stream: Readable): Promise<string> =>
  new Promise((resolve, reject) => {
    const parts: Buffer[] = [];
    stream
      .on('data', (part) => parts.push(part))
      .on('end', () => resolve(Buffer.concat(parts).toString()))
      .on('error', reject);
  });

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

export const base64 = (plain: string): string => Buffer.from(plain).toString('base64');

/** Polls until `probe` gives something truthy, and gives that. */
export async function eventually<Result>(
  what: string,
  probe: () => Result | Promise<Result>,
  seconds = 60,
): Promise<Result> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    const result = await Promise.resolve(probe()).catch((error: unknown) => {
      if (Date.now() > deadline) throw error;
    });
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`timed out waiting until ${what}`);
    await delay(25);
  }
}
