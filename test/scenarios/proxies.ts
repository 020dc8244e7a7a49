import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import * as tls from 'node:tls';
import { generate } from 'selfsigned';
import { describe, expect, onTestFinished } from 'vitest';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { base64, certificate, closeServer, listen } from '../../sandbox/net.js';
import { scenario } from './scenario.js';

/** Loopback is never sent to a proxy. This address is, and it too leads only to this machine. */
const HOST = '0.0.0.0';
const behindProxy = (url) => url.replace('127.0.0.1', HOST);

function join(one, other) {
  one.on('error', () => other.destroy()).pipe(other);
  other.on('error', () => one.destroy()).pipe(one);
}

/** The cluster as EKS describes a real one: by a name, with a certificate for that name. */
async function namedCluster(kubeUrl) {
  const name = 'eks.localhost';
  const extensions = [{ name: 'subjectAltName' as const, altNames: [{ type: 2 as const, value: name }] }];
  const { cert, private: key } = await generate(undefined, { keyType: 'ec', algorithm: 'sha256', extensions });
  const port = Number(new URL(kubeUrl).port);
  const server = tls.createServer({ cert, key }, (socket) =>
    join(socket, tls.connect({ host: '127.0.0.1', port, ca: certificate.cert })),
  );
  onTestFinished(() => void server.close());
  return { endpoint: `https://${name}:${await listen(server)}`, certificateAuthority: { data: base64(cert) } };
}

/** A proxy that sends everything to the same port on loopback. `seen` has each request's target. */
async function startProxy() {
  const seen = [];
  const proxy = createServer((incoming, response) => {
    const { port, pathname, search } = new URL(incoming.url);
    const { method, headers } = incoming;
    seen.push(incoming.url);
    const onward = request({ host: '127.0.0.1', port, path: pathname + search, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(onward);
  }).on('connect', ({ url }, socket) => {
    seen.push(url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const onward = connect(Number(url.split(':')[1]), '127.0.0.1');
    join(socket, onward);
  });
  onTestFinished(() => closeServer(proxy));
  const url = `http://127.0.0.1:${await listen(proxy)}`;
  return { seen, env: { HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: 'example.com' } };
}

describe('behind a proxy', () => {
  scenario(
    'a kubeconfig is reached through it, and its certificate is checked',
    {},
    async ({ kubeUrl, kubeCommand }) => {
      const { seen, env } = await startProxy();
      const status = (fields) => {
        const kubeconfig = JSON.parse(kubeconfigFor(behindProxy(kubeUrl)));
        Object.assign(kubeconfig.clusters[0].cluster, fields);
        return kubeCommand('status', { env, files: { kubeconfig } });
      };
      expect(await status({})).toMatchObject({ code: 1, stderr: expect.stringContaining('does not match') });
      expect(await status({ 'tls-server-name': 'sandbox' })).toMatchObject({ code: 0 });
      expect(new Set(seen)).toEqual(new Set([new URL(behindProxy(kubeUrl)).host]));
    },
  );

  scenario('AWS and the endpoint that EKS names are reached through it', {}, async (stage) => {
    const { world, awsUrl, kubeUrl, command } = stage;
    const { seen, env } = await startProxy();
    Object.assign(world.eks.cluster, await namedCluster(kubeUrl));
    const run = (text) => command(`${text} -o json`, { env: { ...env, AWS_ENDPOINT_URL: behindProxy(awsUrl) } });
    expect(await run('mark web-1')).toMatchObject({ code: 0, json: { woken: true } });
    expect((await run('doctor')).json.notRun).toEqual([]);
    expect(seen).toContain(new URL(world.eks.cluster.endpoint).host);
    const awsCalls = world.wire.calls.filter(({ action }) => action.includes(':'));
    expect(seen.filter((target) => target.startsWith(behindProxy(awsUrl)))).toHaveLength(awsCalls.length);
  });

  scenario('loopback is reached directly', {}, async ({ awsUrl, command }) => {
    const { seen, env } = await startProxy();
    expect([(await command('status', { env: { ...env, AWS_ENDPOINT_URL: awsUrl } })).code, seen]).toEqual([0, []]);
  });
});
