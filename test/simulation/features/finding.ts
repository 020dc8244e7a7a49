// Faults that keep pods from starting, and instances from joining, with the keys that find them.
import { isReady } from '../../../sandbox/cluster/matching.js';
import { aPod } from '../../../sandbox/cluster/objects.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { isEnding } from '../referee/view.js';
import type { Feature } from './feature.js';
import { neverJoining } from './groups.js';

const SOURCE = 'node-medic/stuck-pods';
/** New pods arrive for the first of these times, and the sweeps come every minute for the second. */
const [ARRIVALS_LAST, PLAY_LASTS] = [8 * MINUTE, 19 * MINUTE];
/** A broken node should have been found once it has had three stuck pods for this long: twice the rule's `for`. */
const FAIR_TIME = 10 * MINUTE;

/** By workload, the StorageClass of its volume. */
const WORKLOADS = { db: 'ebs', train: 'ebs', etl: 'ebs', share: 'efs', site: undefined, build: undefined };
const NAMES = Object.keys(WORKLOADS);
const VOLUME_FAILURES = ['FailedMount', 'FailedAttachVolume'];
const NODE_FAILURES = [...VOLUME_FAILURES, 'FailedCreatePodSandBox', 'CreateContainerError'];
const WORKLOAD_FAILURES = ['SecretNotFound', 'MultiAttach', 'ImagePullBackOff', 'BadNetworkAnnotation'];

const isOurs = ({ metadata }) => NAMES.includes(metadata.labels?.app);

function openNodes({ world }) {
  const takesPods = (node) => isReady(node) && !node.spec.unschedulable && !node.spec.taints?.length;
  return world.cluster
    .list('nodes')
    .filter(takesPods)
    .map(({ metadata }) => metadata.name)
    .filter((name) => world.instanceOf(name).group.name !== 'pool' && !isEnding(world.instanceOf(name)));
}

/** Each gives a fault's terms, and for how many minutes it lasts. */
const FAULTS = {
  node: (stage) => [{ failsWith: stage.random.pick(NODE_FAILURES), node: stage.random.pick(openNodes(stage)) }, 60],
  workload: ({ random }) => [
    { failsWith: random.pick([...WORKLOAD_FAILURES, ...NODE_FAILURES]), app: random.pick(NAMES) },
    60,
  ],
  storage: ({ random }) => [
    { failsWith: random.pick(VOLUME_FAILURES), storageClass: random.pick(['ebs', 'efs']) },
    random.between(3, 12),
  ],
  cluster: ({ random }) => [{ failsWith: random.pick([...NODE_FAILURES, 'NoAddresses']) }, random.between(3, 12)],
};

function startFault(stage) {
  const { world, random, note, finding } = stage;
  const kind = random.pick(['node', 'node', 'node', 'workload', 'workload', 'storage', 'cluster']);
  const [terms, minutes] = FAULTS[kind](stage);
  if (kind === 'node' && !terms.node) return;
  if (terms.node) finding.broken.set(terms.node, terms.failsWith);
  world.after(minutes * MINUTE, world.breakPods({ ...terms, when: isOurs }));
  note(`${kind} fault ${JSON.stringify(terms)} for ${minutes}m`);
}

async function addPod({ world, random, finding, note }, app, node) {
  if (!node || finding.isOver) return;
  const name = `${app}-${++finding.pods}`;
  const volume = WORKLOADS[app] && app;
  // One pod in ten pulls a large image.
  const script = { startsAfter: random.chance(0.1) ? 6 * MINUTE : undefined };
  await world.create(
    'pods',
    aPod({ name, node, volume, owner: 'ReplicaSet', ownerName: app, labels: { app }, ...script }),
  );
  note(`${name} is bound to ${node}`);
}

/** A workload gets one to three new pods. Half the time they land together, as under a scheduler that packs nodes. */
async function addPods(stage) {
  const { random } = stage;
  const [app, nodes, together] = [random.pick(NAMES), openNodes(stage), random.chance(0.5)];
  const first = random.pick(nodes);
  for (let count = random.between(1, 3); count > 0; count--)
    await addPod(stage, app, together ? first : random.pick(nodes));
}

/** Notes each broken node that is Ready, and on which its own fault has kept three pods stuck for `FAIR_TIME`. */
function noteOverdueNodes({ world, referee, finding }) {
  for (const [name, failure] of finding.broken) {
    const isHit = (pod) => isOurs(pod) && (pod.spec.volumes || !VOLUME_FAILURES.includes(failure));
    const stuck = world.cluster.podsOn(name).filter((pod) => isHit(pod) && referee.hasFailedFor(pod, FAIR_TIME));
    if (stuck.length >= 3 && referee.node(name) && isReady(referee.node(name))) finding.overdue.add(name);
  }
}

const reportOn = ({ metadata }) =>
  JSON.parse(metadata.annotations?.['node-medic/reports'] ?? '{}').reports?.find(({ source }) => source === SOURCE);

/** The product is this report's source, so the referee takes it like a checker's. Whether it is true is counted here. */
function reportChanged({ world, referee, finding, note }, machine, report) {
  referee.requests.end(machine, ({ name }) => name === SOURCE);
  note(`${machine.nodeName} ${report.reason}: ${report.message}`);
  if (report.healthy) return;
  const { remedy } = world.config.removal;
  referee.requests.add(machine, { by: 'source', name: SOURCE, time: report.time, remedy, isHeard: true });
  finding.reported.add(machine.nodeName);
  referee.tell('foundStuckPods', machine);
}

export const stuckPods: Feature = {
  share: 0.08,
  configure: ({ health }) => Object.assign(health, { stuckPods: true }),
  async setUp(stage) {
    const { world, random, schedule } = stage;
    const [reported, overdue] = [new Set(), new Set()];
    stage.finding = { pods: 0, beganAt: world.clock.now(), broken: new Map(), reported, overdue };
    for (const [app, storageClass] of Object.entries(WORKLOADS))
      if (storageClass) await world.addVolume(app, { storageClass });
    const within = (time) => random.between(1, time / SECOND) * SECOND;
    for (let faults = random.pick([1, 1, 1, 2]); faults > 0; faults--)
      world.after(within(2 * MINUTE), () => startFault(stage));
    for (let bursts = random.between(6, 12); bursts > 0; bursts--)
      world.after(within(ARRIVALS_LAST), () => addPods(stage));
    for (let at = FAIR_TIME; at <= PLAY_LASTS; at += MINUTE) world.after(at, () => noteOverdueNodes(stage));
    schedule.keepUpFor(PLAY_LASTS, within(MINUTE));
  },
  on: {
    patched(stage, machine, { before, after }) {
      const [earlier, report] = [before, after].map(reportOn);
      if (report && (report.time !== earlier?.time || report.healthy !== earlier.healthy))
        reportChanged(stage, machine, report);
    },
    evicted(stage, pod, _call, isAccepted) {
      if (!isAccepted || !isOurs(pod) || pod.metadata.deletionTimestamp) return;
      stage.world.after(SECOND, () => addPod(stage, pod.metadata.labels.app, stage.random.pick(openNodes(stage))));
    },
    over({ finding: { broken, reported, overdue }, counts, seed }) {
      const blamed = [...reported].filter((name) => !broken.has(name)).length;
      const missed = [...overdue].filter((name) => !reported.has(name)).length;
      counts.finding = { broken: broken.size, found: reported.size - blamed, missed, blamed };
      Object.assign(counts, { blamingSeeds: blamed > 0 ? [seed] : [], missingSeeds: missed > 0 ? [seed] : [] });
    },
  },
  shows: ['we report a node for its stuck pods', 'foundStuckPods'],
  async windDown({ world, finding }) {
    // Once the last pod has arrived and started, nothing more can be found or missed.
    const mayGoOn = (age) =>
      age <= ARRIVALS_LAST || world.cluster.list('pods').some((pod) => isOurs(pod) && pod.status.phase === 'Pending');
    const age = () => world.clock.now() - finding.beganAt;
    while (age() < PLAY_LASTS && mayGoOn(age())) await world.advance(MINUTE);
    finding.isOver = true;
    for (const pod of world.cluster.list('pods').filter(isOurs)) await world.kubelet.removePod(pod);
  },
};

/** The key asks for the end of each instance that has been in service with no Node throughout `joinTimeout`. */
function askForMissingNodes({ world, referee, nodelessSince }) {
  for (const instance of world.autoScaling.instances()) {
    const isAsked = ({ name }) => name === 'missingNodes';
    if (instance.state === 'InService' && !referee.node(instance.nodeName)) {
      if (!nodelessSince.has(instance)) nodelessSince.set(instance, referee.now());
      const isDue = referee.now() - nodelessSince.get(instance) >= world.config.removal.joinTimeout;
      if (isDue && !referee.requests.standing(instance).some(isAsked))
        referee.requests.add(instance, { by: 'source', name: 'missingNodes', remedy: 'replace' });
    } else if (nodelessSince.delete(instance) && !isEnding(instance)) referee.requests.end(instance, isAsked);
  }
}

export const missingNodes: Feature = {
  ...neverJoining,
  share: 0.08,
  configure(setting, random) {
    setting.health.missingNodes = true;
    neverJoining.configure(setting, random);
  },
  setUp: (stage) => Object.assign(stage, { nodelessSince: new Map() }),
  on: { ticked: askForMissingNodes },
  shows: ['we end an instance that has no Node', 'terminated', ({ referee }, { nodeName }) => !referee.node(nodeName)],
};
