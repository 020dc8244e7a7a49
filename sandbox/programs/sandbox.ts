// npm run sandbox [-- --config FILE]: a real control plane, with the built bundles on their schedule.
import '../loopback.js';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { findProgram } from '../../scripts/layers.mjs';
import { messageOf } from '../../shared/basics/errors.js';
import { SECOND, timestamp } from '../../shared/basics/time.js';
import { loadConfig } from '../../shared/config/load.js';
import { hasWebhook } from '../../shared/config/policy.js';
import { type ClusterFunction, deployedFunctions } from '../../shared/install/access.js';
import { Bundle, environmentFor, serveAdmission } from '../bundles.js';
import { startControlPlane } from '../cluster/control-plane.js';
import { Deployment } from '../deployment.js';
import { serve } from '../endpoints.js';
import { CLUSTER, LOOPBACK_ENV } from '../loopback.js';
import { World } from '../world.js';

const say = (text: string): void => console.log(`${timestamp(Date.now()).slice(11, 19)}  ${text}`);

function showLog(name: string, line: string): void {
  const { _aws, message, detail = {} } = line.startsWith('{') ? JSON.parse(line) : { message: line };
  if (_aws) return;
  say(
    detail.action
      ? `${detail.name}  ${detail.reason}: ${detail.message}`
      : `${name}: ${message} ${detail.error ?? detail.ignored ?? detail.node ?? ''}`,
  );
}

function runFunctions(world: World, awsUrl: string): void {
  const bundles = new Map<ClusterFunction, Bundle>();
  for (const name of deployedFunctions(world.config)) {
    const bundle = new Bundle(name, environmentFor(world.config, awsUrl));
    bundle.onLog = (line) => showLog(name, line);
    bundles.set(name, bundle);
  }
  const deployment = new Deployment(world, async (name, event) => {
    const outcome = await bundles.get(name)?.invoke(event);
    if (outcome?.error) throw new Error(outcome.error);
    return outcome?.result;
  });
  deployment.onFailure = (name, error) => say(`${name} failed: ${messageOf(error)}`);
  deployment.startSchedule();
}

async function main(): Promise<void> {
  const { values } = parseArgs({ options: { config: { type: 'string' } } });
  const { input } = await loadConfig(values.config, CLUSTER);
  const plane = await startControlPlane();
  const world = new World(input, { plane, realTime: true });
  const { awsUrl } = await serve(world, plane.server);
  const machines = { bootTime: 10 * SECOND, gpuDelay: 5 * SECOND, standbyTime: 5 * SECOND, shutdownTime: 3 * SECOND };
  await world.start(
    { name: 'web', size: 4, ...machines },
    { name: 'gpu-a', allocatable: { cpu: '8', memory: '32Gi', pods: '110', 'nvidia.com/gpu': '1' }, ...machines },
  );
  if (hasWebhook(world.config)) await world.applyManifests((await serveAdmission(world.config, randomUUID())).target);
  await world.addPod({ name: 'training', node: 'web-2' });
  await world.addApp({
    name: 'db',
    replicas: 1,
    minAvailable: 1,
    spec: { nodeSelector: { 'kubernetes.io/hostname': 'web-3' } },
  });
  world.kubelet.onJoin = (name) => say(`${name} is Ready`);
  const stopTicking = world.keepTicking(250);

  const folder = resolve('.sandbox');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  copyFileSync(plane.kubeconfig, `${folder}/kubeconfig`);
  const variables = { ...LOOPBACK_ENV, AWS_ENDPOINT_URL: awsUrl, KUBECONFIG: `${folder}/kubeconfig` };
  const exports = Object.entries(variables).map(([name, value]) => `export ${name}='${value}'`);
  writeFileSync(
    `${folder}/env`,
    ['unset AWS_PROFILE AWS_SESSION_TOKEN', ...exports, `PATH='${folder}':$PATH`, ''].join('\n'),
  );
  symlinkSync(findProgram('kubectl') ?? 'kubectl', `${folder}/kubectl`);
  symlinkSync(resolve('dist/cli.mjs'), `${folder}/node-medic`);
  console.log(`The sandbox is up: cluster "${CLUSTER}", groups web (4 nodes) and gpu-a (none). It sweeps every minute.

  kubeconfig    ${folder}/kubeconfig
  AWS endpoint  ${awsUrl}

In another terminal:

  source .sandbox/env
  kubectl taint node web-1 node-medic/bad=:NoSchedule   # empty: it is replaced
  kubectl taint node web-2 node-medic/bad=:NoSchedule   # busy until: kubectl delete pod training
  node-medic mark web-3 --mode drain --cluster ${CLUSTER}  # a disruption budget holds it
  kubectl describe node web-2
  node-medic status

Ctrl-C stops it.
`);
  runFunctions(world, awsUrl);
  await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  void stopTicking().catch(() => {});
  await plane.stop();
  rmSync(folder, { recursive: true });
}

await main().catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});
process.exit();
