import { createServer as createPlainServer } from 'node:http';
import { createServer } from 'node:https';
import { connect as connectSocket } from 'node:net';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { connect } from '../../cli/session/connect.js';
import { base64, certificate, closeServer, listen } from '../../sandbox/net.js';
import { folderWith } from '../support/cli.js';

async function serving(server) {
  onTestFinished(() => closeServer(server));
  return `127.0.0.1:${await listen(server)}`;
}

/** Answers with what it saw of the caller. */
function echo({ headers, socket }, response) {
  const seen = { ...headers, hasCertificate: Boolean(socket.getPeerCertificate?.().subject), port: socket.remotePort };
  response.setHeader('content-type', 'application/json').end(JSON.stringify(seen));
}

const plugin = (status, more = {}) => ({
  exec: { command: process.execPath, args: ['-p', `JSON.stringify({status: ${status}})`], ...more },
});

async function clientFor({ cluster = {}, user = {}, edit = (file) => file }: any) {
  const server = `https://${await serving(createServer({ ...certificate, requestCert: true, rejectUnauthorized: false }, echo))}`;
  const kubeconfig = edit({
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster: { server, 'certificate-authority': 'ca.pem', ...cluster } }],
    users: [{ name: 'a', user }],
  });
  const folder = folderWith({ kubeconfig, 'ca.pem': certificate.cert, 'key.pem': certificate.key, token: 'filed\n' });
  return (await connect({ kubeconfig: join(folder, 'kubeconfig') })).kube;
}

const seenWith = async (setting): Promise<any> => (await clientFor(setting)).get('/');

describe('a kubeconfig', () => {
  it.each([
    ['a token file', { tokenFile: 'token' }, { authorization: 'Bearer filed' }],
    [
      'an OIDC token',
      { 'auth-provider': { name: 'oidc', config: { 'id-token': 'id' } } },
      { authorization: 'Bearer id' },
    ],
    ['a password', { username: 'a', password: 'b' }, { authorization: `Basic ${base64('a:b')}` }],
    ['a certificate', { 'client-certificate': 'ca.pem', 'client-key': 'key.pem' }, { hasCertificate: true }],
    [
      "a plugin's certificate",
      plugin(JSON.stringify({ clientCertificateData: certificate.cert, clientKeyData: certificate.key })),
      { hasCertificate: true },
    ],
    [
      'impersonation',
      { token: 't', as: 'ana', 'as-groups': ['ops'], 'as-uid': '7' },
      { 'impersonate-user': 'ana', 'impersonate-group': 'ops', 'impersonate-uid': '7' },
    ],
  ])('may sign in with %s', async (_, user, seen) => {
    expect(await seenWith({ user })).toMatchObject(seen);
  });

  it('gives its cluster to a plugin that asks for it', async () => {
    const extensions = [
      { name: 'client.authentication.k8s.io/exec', extension: { audience: 'x', ttl: 5, renew: true } },
    ];
    const user = plugin('{token: process.env.KUBERNETES_EXEC_INFO}', { provideClusterInfo: true });
    const { authorization } = await seenWith({ cluster: { extensions }, user });
    expect(JSON.parse(authorization.replace('Bearer ', '')).spec.cluster).toEqual({
      server: expect.stringMatching(/^https:/),
      'certificate-authority-data': base64(certificate.cert),
      config: extensions[0].extension,
    });
  });

  it.each([
    ['once if its token has no end', '', true],
    ['again when its token has run out', ', expirationTimestamp: new Date().toISOString()', false],
  ])('runs a plugin %s, and keeps one connection', async (_, expiry, isSame) => {
    const kube = await clientFor({ user: plugin(`{token: String(process.pid)${expiry}}`) });
    const [first, second]: any[] = [await kube.get('/'), await kube.get('/')];
    expect([first.authorization === second.authorization, first.port]).toEqual([isSame, second.port]);
  });

  it('may have incomplete entries that are not used, and name a user that is not there', async () => {
    const edit = (file) => ({
      ...file,
      contexts: [{ name: 'old', context: { user: 'gone' } }, { name: 'bare' }, null, ...file.contexts],
      clusters: [{ name: 'old', cluster: { 'certificate-authority': 'gone.pem' } }, { name: 'bare' }, ...file.clusters],
      users: [{ name: 'old', user: { exec: {} } }],
    });
    expect(await seenWith({ edit })).not.toHaveProperty('authorization');
  });

  it('may repeat a key, and use words that YAML would take for numbers', async () => {
    const server = `http://${await serving(createPlainServer(echo))}`;
    const edit = () => `current-context: old
current-context: "0123"
contexts: [{name: 0123, context: {cluster: no, user: 1e3}}]
clusters: [{name: no, cluster: {server: "${server}", insecure-skip-tls-verify: no}}]
users: [{name: 1e3, user: {token: 0123}}]`;
    expect(await seenWith({ edit })).toMatchObject({ authorization: 'Bearer 0123' });
  });

  it('may name a proxy', async () => {
    const tunnels = [];
    const proxy = createPlainServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      const onward = connectSocket(Number(url.split(':')[1]), '127.0.0.1');
      socket
        .on('error', () => onward.destroy())
        .pipe(onward)
        .on('error', () => socket.destroy())
        .pipe(socket);
    });
    const { host } = await seenWith({ cluster: { 'proxy-url': `http://${await serving(proxy)}` } });
    expect(tunnels).toEqual([host]);
  });

  it('does not trust a server that its authority has not signed', async () => {
    await expect(seenWith({ cluster: { 'certificate-authority': undefined } })).rejects.toThrow(/self.signed/);
  });

  it.each([
    [{ cluster: { server: undefined } }, 'clusters[0].cluster.server: needs a value'],
    [{ cluster: { 'certificate-authority': 'gone.pem' } }, 'gone.pem'],
    [{ user: { exec: { command: './gone', installHint: 'Install it.' } } }, './gone is not installed. Install it.'],
  ])('is refused with the cause when what it uses is broken: %j', async (setting, cause) => {
    await expect(seenWith(setting)).rejects.toThrow(cause);
  });
});
