import { expect } from 'vitest';
import { AwsError } from '../../../sandbox/aws/error.js';
import { DAY, MINUTE } from '../../../shared/basics/time.js';
import { setLabel } from '../../support/gates.js';
import { retirement } from '../../support/maintenance.js';
import { addGuardedPod, PROTECTED } from '../../support/pods.js';
import { addShop } from '../../support/services.js';

export interface Case {
  reason: string;
  /** The start of the offered command, such as `node-medic mark`. */
  offer: string;
  config?: object;
  groups?: object[];
  /** Gives web-1 the reason, or else `node`. */
  provoke(stage: any): Promise<unknown>;
  node?: string;
  /** Checks that the command helped, given what it printed. */
  helped(stage: any, output: string): unknown;
  /** The sentence says that the command ends the pods of this node. */
  endsItsPods?: boolean;
}

const mark = ({ world }, mode = '', name = 'web-1') => world.taint(name, `node-medic/bad=${mode}:NoSchedule`);
const addJob = ({ world }, more = {}, node = 'web-1') => world.addPod({ name: `job-on-${node}`, node, ...more });
const names = (amount) => Array.from({ length: amount }, (_, index) => `web-${index + 1}`);

const goes =
  (name = 'web-1') =>
  ({ medic, terminated }) =>
    medic.sweepUntil(`${name} is terminated`, () => terminated().includes(name));

const isReleased = ({ world, medic }) =>
  medic.sweepUntil(
    'web-1 is released',
    async () => !(await world.statusOf('web-1')) && !(await world.taintOn('web-1')),
  );

const waitsForItsJob = (name) => async (stage) => {
  await stage.medic.sweepFor(3);
  await stage.world.finishPod(`job-on-${name}`);
  await goes(name)(stage);
};

const busy =
  (mode, pod = {}) =>
  async (stage) => {
    await addJob(stage, pod);
    await mark(stage, mode);
  };

async function behindABudget(stage) {
  await addGuardedPod(stage.world, 'db', 'web-1');
  await mark(stage, 'drain');
}

/** Busy nodes that a checker reports for `drain`, so that a guard which lifts ends jobs. */
const reported = (amount) => async (stage) => {
  for (const name of names(amount)) await addJob(stage, {}, name);
  await stage.medic.deliver(...names(amount).map((name) => stage.world.report(name, { mode: 'drain' })));
};

async function failTwice(stage) {
  stage.group.joins = false;
  for (const name of names(4)) await mark(stage, '', name);
  await stage.medic.sweepUntil('the group pauses', () => stage.medic.metric('PausedGroups') === 1, 45);
  stage.group.joins = true;
}

const quarantine = (stage) => mark(stage, 'quarantine').then(() => stage.medic.sweepFor(4));

const atAGate = (reason, timeout, label = 'waiting'): Case => ({
  reason,
  offer: 'kubectl label',
  config: { removal: { gates: [{ name: 'approval', at: 'beforeRemedy', timeout }] } },
  async provoke(stage) {
    await mark(stage);
    await stage.medic.reap();
    await setLabel(stage.world, 'approval', label);
  },
  helped: goes(),
});

/** A service of one pod on web-1, whose new pod cannot run. Its name tells `watchJobs` that it may be ended. */
async function cannotMove(stage) {
  await addShop(stage.world, { name: 'db', replicas: 1 });
  stage.world.breakPods({ failsWith: 'NeverReady' });
  await mark(stage);
}

const movesServices = { removal: { moveServices: true } };
const tenNodes = [{ name: 'web', size: 10 }];
const evicts = { offer: 'node-medic mark', helped: goes(), endsItsPods: true };
const restarts = {
  offer: 'kubectl rollout restart',
  async provoke(stage) {
    await addShop(stage.world, { name: 'db', replicas: 1, maxUnavailable: 0 });
    await mark(stage, 'drain');
  },
  helped: goes(),
  endsItsPods: true,
};

export const CASES: Case[] = [
  { reason: 'PodsRunning', provoke: busy('wait'), ...evicts },
  { reason: 'WaitTimeout', config: { removal: { waitTimeout: '1m' } }, provoke: busy('wait'), ...evicts },
  { reason: 'PodProtected', provoke: busy('drain', { annotations: PROTECTED }), ...evicts },
  { reason: 'EvictionRefused', provoke: behindABudget, ...evicts },
  { reason: 'DrainTimeout', config: { removal: { drainTimeout: '1m' } }, provoke: behindABudget, ...evicts },
  { reason: 'EvictionRefused', ...restarts },
  { reason: 'DrainTimeout', config: { removal: { drainTimeout: '1m' } }, ...restarts },
  {
    reason: 'WorkloadNotReady',
    config: movesServices,
    provoke: cannotMove,
    ...evicts,
    offer: 'node-medic mark web-1 --mode drain',
  },
  {
    reason: 'WorkloadNotReady',
    config: movesServices,
    groups: [{ name: 'web', size: 1 }],
    async provoke(stage) {
      await stage.world.addDeployment({ name: 'db', replicas: 1, requests: { cpu: '3' } });
      await busy('wait')(stage);
      await stage.medic.sweepFor(5);
    },
    offer: 'node-medic mark web-1 --mode rotate',
    async helped({ world, medic }) {
      const hasMoved = async () => (await world.readyPodsOf('db')).some(({ spec }) => spec.nodeName !== 'web-1');
      await medic.sweepUntil('the service runs on the new node', hasMoved);
    },
    endsItsPods: true,
  },
  {
    reason: 'ServicesWouldStay',
    config: { removal: { maxAge: '1d', soak: '0' } },
    async provoke(stage) {
      await addJob(stage, { owner: 'ReplicaSet' });
      await stage.world.advance(DAY + MINUTE);
    },
    ...evicts,
  },
  {
    reason: 'Reported',
    offer: 'node-medic unmark',
    provoke: (stage) => addJob(stage).then(() => stage.medic.deliver(stage.world.report('web-1'))),
    helped: isReleased,
  },
  {
    reason: 'Paused',
    offer: 'node-medic resume',
    provoke: (stage) => stage.medic.pause('web').then(() => mark(stage)),
    helped: goes(),
  },
  {
    reason: 'NodeProtected',
    offer: 'kubectl annotate',
    async provoke(stage) {
      await stage.world.patchNode('web-1', { metadata: { annotations: { 'node-medic/protect': 'true' } } });
      await busy('wait')(stage);
    },
    helped: waitsForItsJob('web-1'),
  },
  {
    reason: 'UnreadableRecord',
    offer: 'kubectl annotate',
    async provoke(stage) {
      await stage.world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': '{' } } });
      await busy('wait')(stage);
    },
    helped: waitsForItsJob('web-1'),
  },
  {
    reason: 'ReplacementsFailing',
    offer: 'node-medic resume',
    groups: [{ name: 'web', size: 5 }],
    node: 'web-3',
    provoke: failTwice,
    helped: goes('web-3'),
  },
  {
    reason: 'Outage',
    offer: 'node-medic mute',
    groups: tenNodes,
    provoke: reported(7),
    helped: ({ medic }) => medic.sweepUntil('no node is held', () => medic.metric('OutageHeldNodes') === 0, 5),
  },
  { reason: 'Outage', offer: 'node-medic unmark', groups: tenNodes, provoke: reported(6), helped: isReleased },
  {
    reason: 'Outage',
    offer: 'node-medic mark',
    groups: tenNodes,
    provoke: reported(6),
    helped: waitsForItsJob('web-1'),
  },
  {
    reason: 'TooManyMarks',
    offer: 'node-medic mark',
    groups: tenNodes,
    node: 'web-3',
    async provoke(stage) {
      for (const name of names(3)) await addJob(stage, {}, name);
      await stage.medic.deliver(...names(3).map((name) => stage.world.report(name)));
    },
    helped: waitsForItsJob('web-3'),
  },
  atAGate('AwaitingGate', '1h'),
  atAGate('GateFailed', '1h', 'failed'),
  atAGate('GateTimeout', '1m'),
  { reason: 'MarkedFalse', offer: 'node-medic unmark', provoke: busy('false'), helped: isReleased },
  {
    reason: 'MaintenanceDue',
    async provoke(stage) {
      await addJob(stage);
      await stage.medic.deliver(retirement(stage.world, 'web-1', 20 * MINUTE));
    },
    ...evicts,
  },
  {
    reason: 'RemedyNotAllowed',
    offer: 'node-medic mark',
    // The job must be waited for as before, although the configured mode would evict it.
    config: { removal: { mode: 'drain' } },
    provoke: busy('wait-reboot'),
    helped: waitsForItsJob('web-1'),
  },
  {
    reason: 'RemedyNotAllowed',
    offer: 'node-medic mark general-1 --mode',
    config: { removal: { karpenter: true } },
    node: 'general-1',
    async provoke(stage) {
      await stage.world.addNodePool({ name: 'general', size: 1 });
      await mark(stage, 'surge', 'general-1');
    },
    helped: ({ world, medic }) => medic.sweepUntil('the node is gone', async () => !(await world.node('general-1'))),
  },
  {
    reason: 'RebootTimeout',
    offer: 'node-medic mark',
    config: { removal: { reboot: { enabled: true, timeout: '1m' } } },
    groups: [{ name: 'web', size: 3, rebootTime: 60 * MINUTE }],
    provoke: (stage) => mark(stage, 'reboot'),
    helped: goes(),
  },
  { reason: 'Quarantined', offer: 'node-medic mark', provoke: quarantine, helped: goes() },
  { reason: 'Quarantined', offer: 'node-medic unmark', provoke: quarantine, helped: isReleased },
  {
    reason: 'NotInCluster',
    offer: 'node-medic doctor',
    provoke: (stage) => delete stage.group.tags['kubernetes.io/cluster/sandbox'] && mark(stage),
    helped: (_, output) => expect(output).toContain('create-or-update-tags'),
  },
  {
    reason: 'CallFailed',
    offer: 'node-medic doctor',
    provoke(stage) {
      const deny = () => Promise.reject(new AwsError('AccessDenied', 'not authorized to terminate', 403));
      stage.world.wire.intercept('autoscaling:TerminateInstanceInAutoScalingGroup', deny, 99);
      return mark(stage);
    },
    helped: (_, output) => expect(output).toMatch(/not\s+authorized\s+to\s+terminate/),
  },
];
