import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { closeServer, listen } from '../../sandbox/net.js';
import { httpTransport } from '../../shared/kube/transport.js';

it('keeps the connection for calls open when a watch is stopped', async () => {
  const server = createServer(({ url, socket }, response) =>
    url === '/watch' ? response.write('{}\n') : response.end(String(socket.remotePort)),
  );
  onTestFinished(() => closeServer(server));
  const transport = httpTransport({ server: `http://127.0.0.1:${await listen(server)}` });
  const portOfCall = async () => (await transport.send({ method: 'GET', path: '/' })).body;

  const before = await portOfCall();
  for await (const _event of transport.stream('/watch', new AbortController().signal)) break;
  expect(await portOfCall()).toBe(before);
});
