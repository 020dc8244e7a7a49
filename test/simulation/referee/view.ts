import { CORDON, isDaemon, isFinished, taintOf, tolerates } from '../../../sandbox/cluster/matching.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';

export const BAD = 'node-medic/bad';
export const IDLE = 'node-medic/idle';
export const WORKLOAD = 'node-medic/workload';
export const NEVER = Number.NEGATIVE_INFINITY;

/** No call is made on a look that is older than this. */
const OLDEST_LOOK = 30 * SECOND;

/** The mode that the node's mark asks for, if it has one. */
export const modeOf = (node) =>
  taintOf(node, BAD) && (/rotate|surge|drain|force/.exec(taintOf(node, BAD).value)?.[0] ?? 'wait');

export const asksFor = (node, remedy) => taintOf(node, BAD)?.value?.includes(remedy) === true;

export const evicts = (mode) => ['surge', 'drain', 'force'].includes(mode);

export const isProtected = (pod) => Boolean(pod.metadata.annotations?.['karpenter.sh/do-not-disrupt']);

export const needsPool = (pod) => pod.metadata.labels?.team && !pod.metadata.labels.hopeless && !isFinished(pod);

export const isEnding = (machine) => Boolean(machine.state?.startsWith('Terminating') || machine.ending);

/** What all checks share: the world as it is, what people did to it, and the first violation. */
export class View {
  violation?: string;
  /** Machines. */
  reported = new Set();
  spotWarned = new Set();
  /** When each ConfigMap was last deleted. */
  lostAt = { ledger: NEVER, pools: NEVER, history: NEVER, controls: NEVER };
  /** Describe calls show the past until then. */
  staleUntil = NEVER;
  /** By Lambda instance. */
  private readonly looks = new Map();
  /** By call. */
  readonly sentAt = new WeakMap();

  constructor(readonly world) {}

  now = () => this.world.clock.now();
  node = (name) => this.world.cluster.get('nodes', name);
  pod = ({ name, namespace }) => this.world.cluster.get('pods', name, namespace);
  machine = (id) => this.world.machines().find((each) => each.id === id);

  require(holds, what) {
    if (!holds) this.violation ??= what;
  }

  /** The pods that ending the machine would harm. One that is long past its grace period is not among them. */
  runningOn(name) {
    const isOver = ({ metadata }) => this.now() > Date.parse(metadata.deletionTimestamp) + MINUTE;
    return this.world.cluster.podsOn(name).filter((pod) => !isFinished(pod) && !isDaemon(pod) && !isOver(pod));
  }

  /** Window: a pod that tolerates the cordon can land after the last look. */
  hasJustPassedCordon(pod) {
    return tolerates(pod, CORDON) && this.now() - Date.parse(pod.metadata.creationTimestamp) < OLDEST_LOOK;
  }

  history() {
    const stored = this.world.cluster.get('configmaps', 'history', 'node-medic');
    return stored ? JSON.parse(Object.values<string>(stored.data)[0]).entries : [];
  }

  noteLook({ sender }, node, arrivesAt) {
    if (!this.looks.has(sender)) this.looks.set(sender, []);
    this.looks.get(sender).push({ node, at: this.now(), arrivesAt });
  }

  /** Window: the node can change between a run's last look at it and its next call. A later reply cannot call that back. */
  authorises(call, name, test) {
    const isKnown = ({ node, arrivesAt }) => node.metadata.name === name && arrivesAt <= this.sentAt.get(call);
    const look = this.looks.get(call.sender)?.findLast(isKnown);
    return [this.node(name), this.now() - look?.at < OLDEST_LOOK && look.node].some((node) => node && test(node));
  }
}
