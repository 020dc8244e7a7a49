import { describe, expect } from 'vitest';
import { aWorkload } from '../../sandbox/cluster/objects.js';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { MINUTE } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const setting = {
  config: { webhook: true, pools: [{ name: 'gpu', match: { name: 'gpu' }, dedicated: true, onDemand: { max: 2 } }] },
  groups: [
    { name: 'web', size: 2, managed: false },
    { name: 'gpu', tags: { scaled: 'yes' } },
  ],
  realTime: true,
};
const WEBHOOK = { url: 'https://127.0.0.1:9/secret' };
const STATUS_TAINTS = ['--status-taint=node-medic/bad', '--status-taint', 'node-medic/idle'];

const deploy = (world, image, args = [], replicas = 1) =>
  world.create(
    'deployments',
    aWorkload({
      name: image,
      replicas,
      spec: { containers: [{ name: 'main', image: `example.com/${image}:v1`, args }] },
    }),
  );
const addDaemonSet = (world, spec) => world.create('daemonsets', aWorkload({ name: 'driver', spec }));

/** Deploys another policy for the pool's group. */
async function reconfigure(world, removal) {
  await world.reconfigure({ ...setting.config, pools: [{ ...setting.config.pools[0], removal }] });
  await world.applyManifests(WEBHOOK);
}

/** For each check, a fault that it must find, and a word that the fix must have. */
const FAULTS = {
  AuthenticationMode: [
    (world) => Object.assign(world.eks.cluster.accessConfig, { authenticationMode: 'CONFIG_MAP' }),
    'API_AND_CONFIG_MAP',
  ],
  EndpointFromHere: [(world) => world.wire.intercept('list nodes', () => failure(403, 'Forbidden')), '--kubeconfig'],
  EndpointFromLambda: [
    (world) => Object.assign(world.eks.cluster.resourcesVpcConfig, { endpointPublicAccess: false }),
    'network.subnets',
  ],
  AccessEntries: [(world) => world.eks.accessEntries.pop(), 'Deploy the stack'],
  Rbac: [(world) => world.call('DELETE', pathOf('clusterrolebindings', undefined, 'node-medic:reaper')), 'repair'],
  Webhook: [
    (world) => world.call('DELETE', pathOf('mutatingwebhookconfigurations', undefined, 'node-medic')),
    'repair',
  ],
  Ledgers: [
    (world) => world.patch(pathOf('configmaps', 'node-medic', 'ledger'), { data: { 'ledger.json': '{' } }),
    'repair',
  ],
  StaleSweep: [
    async (world, medic) => {
      world.clock.now = () => Date.now() - 11 * MINUTE;
      await medic.reap();
    },
    'schedule',
  ],
  ClusterTag: [
    (world) => delete world.autoScaling.groups[0].tags['kubernetes.io/cluster/sandbox'],
    'create-or-update-tags',
  ],
  SuspendedProcesses: [(world) => world.autoScaling.groups[0].suspended.push('Launch'), 'resume-processes'],
  StrayStandby: [(world) => Object.assign(world.instanceOf('web-1'), { state: 'Standby' }), 'exit-standby'],
  DaemonSetsKeptOff: [(world) => addDaemonSet(world, {}), 'toleration'],
  AutoscalerStatusTaints: [(world) => deploy(world, 'cluster-autoscaler'), '--status-taint=node-medic/idle'],
  ShrinkBesideOthers: [(world) => reconfigure(world, { shrink: true }), 'Set shrink: false'],
  AutoscalerSizesPool: [
    (world) => deploy(world, 'cluster-autoscaler', [...STATUS_TAINTS, '--node-group-auto-discovery=asg:tag=scaled']),
    'drop onDemand',
  ],
  Reboot: [(world) => reconfigure(world, { remedy: 'reboot' }), 'reboot.enabled'],
  Quarantine: [(world) => reconfigure(world, { remedy: 'quarantine', quarantine: { max: 0 } }), 'quarantine.max'],
  EksNodeRepair: [
    (world) => Object.assign(world.autoScaling.groups[1].nodegroup, { nodeRepairConfig: { enabled: true } }),
    'nodeRepairConfig',
  ],
  Escalator: [(world) => deploy(world, 'escalator'), 'removal.taints'],
  TerminationHandler: [(world) => deploy(world, 'aws-node-termination-handler'), 'spotInterruption'],
};

describe('doctor', () => {
  scenario('finds nothing in a sound cluster with harmless neighbours', setting, async ({ world, medic, command }) => {
    await world.applyManifests(WEBHOOK);
    await deploy(world, 'cluster-autoscaler', [...STATUS_TAINTS, '--nodes=1:5:web']);
    await deploy(world, 'escalator', [], 0);
    await addDaemonSet(world, { tolerations: [{ operator: 'Exists' }] });
    world.autoScaling.groups[0].suspended.push('AZRebalance');
    world.autoScaling.groups[0].joins = false;
    await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
    await medic.sweep();
    expect(await command('doctor -o json')).toMatchObject({
      code: 0,
      json: { findings: [], passed: expect.arrayContaining(Object.keys(FAULTS)), notRun: [] },
    });
  });

  for (const [check, [provoke, fix]] of Object.entries<any>(FAULTS)) {
    scenario(`finds ${check}`, setting, async ({ world, medic, command }) => {
      await world.applyManifests(WEBHOOK);
      await medic.sweep();
      await provoke(world, medic);
      const { code, json } = await command('doctor -o json');
      const follows = check === 'AuthenticationMode' ? [{ check: 'AccessEntries' }] : [];
      expect(json.findings).toMatchObject([{ check, fix: expect.stringContaining(fix) }, ...follows]);
      expect(code).toBe(json.findings[0].level === 'error' ? 1 : 0);
    });
  }
});
