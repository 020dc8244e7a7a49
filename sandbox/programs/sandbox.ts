// npm run sandbox [-- --config FILE]: a real control plane, with the built bundles on their schedule.
import '../loopback.js';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { findProgram } from '../../scripts/layers.mjs';
import { messageOf } from '../../shared/basics/errors.js';
import { SECOND, timestamp } from '../../shared/basics/time.js';
import { loadConfig } from '../../shared/config/load.js';
import { hasWebhook } from '../../shared/config/policy.js';
import { type ClusterFunction, deployedFunctions } from '../../shared/install/access.js';
import type { Notification } from '../aws/sns.js';
import { Bundle, environmentFor, serveAdmission } from '../bundles.js';
import { DEVELOPER } from '../cluster/authenticator.js';
import { kubeconfigFor, startControlPlane } from '../cluster/control-plane.js';
import { aWorkload } from '../cluster/objects.js';
import { Deployment } from '../deployment.js';
import { serve } from '../endpoints.js';
import { CLUSTER, LOOPBACK_ENV } from '../loopback.js';
import { listen } from '../net.js';
import { World } from '../world.js';
import { alarmsOf } from './alarms.js';
import { faultServer, preferring } from './faults.js';

const WELCOME = `The sandbox is up. Cluster "${CLUSTER}" has the groups web (4 nodes), apps (3) and gpu-a (none), and one Karpenter node.
In another terminal:

  source .sandbox/env
  kubectl taint node web-1 node-medic/bad=:NoSchedule         # empty: it is replaced
  kubectl taint node web-2 node-medic/bad=:NoSchedule         # busy until: kubectl delete pod training
  kubectl taint node karpenter-1 node-medic/bad=:NoSchedule   # busy until: kubectl delete pod build
  node-medic mark web-4 --remedy reboot                       # it comes back
  node-medic mark web-3 --mode drain                          # held until: kubectl delete pdb db
  node-medic roll apps                                        # its services move
  node-medic status
  node-medic history

To break and mend things, such as a node's mounts or a group's image, or to list instances:

  sandbox

As a developer who may only edit the namespace ml:

  export KUBECONFIG=.sandbox/developer
  kubectl apply -f sandbox/programs/train.yaml
  kubectl wait poolclaim train --for condition=Ready --timeout 2m
  kubectl get poolclaims,pods -o wide

Ctrl-C stops it.
`;

/** Machines that keep nobody waiting. */
const QUICK = { bootTime: 10 * SECOND, gpuDelay: 5 * SECOND, rebootTime: 20 * SECOND, shutdownTime: 3 * SECOND };

const GPU = { cpu: '8', memory: '32Gi', pods: '110', 'nvidia.com/gpu': '1' };

const say = (text: string): void => console.log(`${timestamp(Date.now()).slice(11, 19)}  ${text}`);

type Alarms = ReturnType<typeof alarmsOf>;

function showLog(name: string, line: string, alarms: Alarms): void {
  const { _aws, message, detail = {}, ...metrics } = line.startsWith('{') ? JSON.parse(line) : { message: line };
  if (_aws) {
    for (const news of alarms(metrics)) say(news);
    return;
  }
  say(
    detail.action
      ? `${detail.name}  ${detail.reason}: ${detail.message}`
      : `${name}: ${message} ${detail.error ?? detail.ignored ?? detail.node ?? ''}`,
  );
}

/** In place of a chat. */
function showNotice({ Message }: Notification): void {
  const { title, description } = JSON.parse(Message).content;
  say(`notice: ${title}\n${description.replace(/^/gm, '            ')}`);
}

function runFunctions(world: World, awsUrl: string, alarms: Alarms): void {
  const bundles = new Map<ClusterFunction, Bundle>();
  for (const name of deployedFunctions(world.config)) {
    const bundle = new Bundle(name, environmentFor(world.config, awsUrl));
    bundle.onLog = (line) => showLog(name, line, alarms);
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

async function populate(world: World): Promise<void> {
  await world.addNodePool({ name: 'karpenter', size: 1, ...QUICK });
  await world.start(
    { name: 'web', size: 4, standbyTime: 5 * SECOND, ...QUICK },
    { name: 'apps', size: 3, standbyTime: 5 * SECOND, ...QUICK },
    { name: 'gpu-a', instanceType: 'g5.2xlarge', allocatable: GPU, ...QUICK },
  );
  if (hasWebhook(world.config)) await world.applyManifests((await serveAdmission(world.config, randomUUID())).target);
  await world.addDeveloperNamespace('ml');
  await world.addPod({ name: 'training', node: 'web-2' });
  await world.addPod({ name: 'build', node: 'karpenter-1' });
  // Not pinned to web-3, so that it comes back when that node goes.
  const spec = { nodeSelector: { 'eks.amazonaws.com/nodegroup': 'web' }, affinity: preferring('web-3') };
  await world.addApp({ name: 'db', replicas: 1, minAvailable: 1, spec });
  const onApps = { readyAfter: 5 * SECOND, spec: { nodeSelector: { 'eks.amazonaws.com/nodegroup': 'apps' } } };
  await world.create('deployments', aWorkload({ name: 'shop', replicas: 3, ...onApps }));
  await world.create('deployments', aWorkload({ name: 'blog', replicas: 1, ...onApps }));
  world.kubelet.evictsFromSilentNodes = true;
}

/** What a second terminal needs in order to reach the sandbox, and nothing else. */
function writeFolder(folder: string, server: string, awsUrl: string, faultsUrl: string): void {
  const variables = {
    ...LOOPBACK_ENV,
    AWS_ENDPOINT_URL: awsUrl,
    SANDBOX_URL: faultsUrl,
    KUBECONFIG: `${folder}/kubeconfig`,
  };
  const exports = Object.entries(variables).map(([name, value]) => `export ${name}='${value}'`);
  const files = {
    env: ['unset AWS_PROFILE AWS_SESSION_TOKEN', ...exports, `PATH='${folder}':$PATH`, ''].join('\n'),
    kubeconfig: kubeconfigFor(server),
    developer: kubeconfigFor(server, { token: DEVELOPER.token }, 'ml'),
  };
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(`${folder}/${name}`, text);
  symlinkSync(findProgram('kubectl') ?? 'kubectl', `${folder}/kubectl`);
  symlinkSync(resolve('dist/cli.mjs'), `${folder}/node-medic`);
  symlinkSync(resolve('sandbox/programs/remote.mjs'), `${folder}/sandbox`);
}

async function main(): Promise<void> {
  const { values } = parseArgs({
    options: { config: { type: 'string', default: 'sandbox/programs/node-medic.yaml' } },
  });
  const { input } = await loadConfig(values.config, CLUSTER);
  const alarms = alarmsOf(input);
  const plane = await startControlPlane();
  const world = new World(input, { plane, realTime: true });
  const { awsUrl } = await serve(world, plane.server);
  await populate(world);
  world.kubelet.onJoin = (name) => say(`${name} is Ready`);
  world.sns.onPublish = showNotice;
  const stopTicking = world.keepTicking(250);

  const folder = resolve('.sandbox');
  writeFolder(folder, plane.server, awsUrl, `http://127.0.0.1:${await listen(faultServer(world))}`);
  console.log(WELCOME);
  runFunctions(world, awsUrl, alarms);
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
