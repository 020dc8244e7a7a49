import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram, hasLayer } from '../../scripts/layers.mjs';
import { httpTransport, type Transport } from '../../shared/kube/transport.js';
import { base64, certificate, closeServer, eventually, freePort, listen, readBody } from '../net.js';
import { ADMIN_TOKEN, authenticate, DEVELOPER } from './authenticator.js';

export const kubeconfigFor = (server: string, user: object = { token: ADMIN_TOKEN }, namespace?: string): string =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'sandbox',
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'sandbox', namespace } }],
    clusters: [
      {
        name: 'sandbox',
        cluster: {
          server,
          ...(server.startsWith('https') && { 'certificate-authority-data': base64(certificate.cert) }),
        },
      },
    ],
    users: [{ name: 'sandbox', user }],
  });

/** Plays EKS's access entries: a function's token gets that function's group, and so the shipped RBAC. */
const tokenReviewer = (): Server =>
  // If an idle connection closed just as the API server reused it, a good token would get a 401.
  createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const review = JSON.parse(await readBody(request));
    const who = authenticate(review.spec.token);
    const groups = [who === 'admin' || who === 'installer' ? 'system:masters' : `node-medic:${who}`];
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ ...review, status: { authenticated: Boolean(who), user: { username: who, groups } } }));
  });

export interface ControlPlane {
  server: string;
  /** The URL of its etcd. */
  etcd: string;
  /** The path of an admin's kubeconfig. */
  kubeconfig: string;
  admin: Transport;
  transportFor(token: string): Transport;
  stop(): Promise<void>;
}

/** etcd, the API server, the scheduler and the controllers that tests need, on loopback. */
export async function startControlPlane({ controllers = true } = {}): Promise<ControlPlane> {
  if (!hasLayer('kubernetes')) throw new Error('The real control plane is not installed. Run: npm run tools');
  const folder = mkdtempSync(join(tmpdir(), 'node-medic-'));
  const file = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const children: ChildProcess[] = [];
  const run = (program: string, flags: object): void => {
    const log = openSync(join(folder, `${program}.log`), 'w');
    children.push(
      spawn(
        findProgram(program) ?? program,
        Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
        { stdio: ['ignore', log, log] },
      ),
    );
  };
  const kill = () => children.map((child) => child.kill('SIGKILL'));
  process.on('exit', kill);

  const reviewer = tokenReviewer();
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const [cert, key] = [file('tls.crt', certificate.cert), file('tls.key', certificate.key)];
  run('etcd', {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'unsafe-no-fsync': true,
  });
  run('kube-apiserver', {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'tls-cert-file': cert,
    'tls-private-key-file': key,
    'client-ca-file': cert,
    'token-auth-file': file(
      'tokens.csv',
      `${ADMIN_TOKEN},admin,admin,system:masters\n${DEVELOPER.token},${DEVELOPER.name},1\n`,
    ),
    'authentication-token-webhook-config-file': file(
      'reviewer.json',
      kubeconfigFor(`http://127.0.0.1:${await listen(reviewer)}`, {}),
    ),
    'authentication-token-webhook-version': 'v1',
    'authorization-mode': 'RBAC',
    'service-account-key-file': cert,
    'service-account-signing-key-file': key,
    'service-account-issuer': server,
    'service-cluster-ip-range': '10.96.0.0/16',
    // The controllers that would undo what the last two add are not running.
    'disable-admission-plugins': 'ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection',
  });
  const transportFor = (token: string): Transport =>
    httpTransport({ server, tls: { ca: certificate.cert }, token: async () => token });
  const admin = transportFor(ADMIN_TOKEN);
  const answers = async (path: string): Promise<boolean> => (await admin.send({ method: 'GET', path })).status === 200;
  await eventually(
    `the API server is ready; its log is in ${folder}`,
    async () => (await answers('/readyz')) && answers('/api/v1/namespaces/default'),
  );

  const kubeconfig = file('kubeconfig', kubeconfigFor(server));
  const common = { kubeconfig, 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 1000, 'kube-api-burst': 1000 };
  if (controllers) {
    run('kube-scheduler', common);
    run('kube-controller-manager', {
      ...common,
      controllers: 'disruption,replicaset,deployment,daemonset,statefulset,job,namespace,clusterrole-aggregation',
    });
  }

  async function stop(): Promise<void> {
    const exits = children
      .filter(({ exitCode, signalCode }) => exitCode === null && !signalCode)
      .map((child) => once(child, 'exit'));
    kill();
    await Promise.all(exits);
    closeServer(reviewer);
    rmSync(folder, { recursive: true, force: true });
  }
  return { server, etcd, kubeconfig, admin, transportFor, stop };
}
