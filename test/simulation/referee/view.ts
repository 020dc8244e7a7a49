import { isDaemon, isFinished } from '../../../sandbox/cluster/matching.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { BROKEN, EXCUSES, type Excuse } from './excuses.js';
import { isAsked, Requests, type Wish } from './requests.js';

export const NEVER = Number.NEGATIVE_INFINITY;

/** No call is made on a look that is older than this. */
export const OLDEST_LOOK = 30 * SECOND;

export const isProtected = (pod) => Boolean(pod.metadata.annotations?.['karpenter.sh/do-not-disrupt']);

export const isEnding = (machine) => Boolean(machine.state?.startsWith('Terminating') || machine.ending);

export const sizeOf = (group) => group.desired / (group.weight ?? 1);

/** What all checks share: the world as it is, what was asked of it, and the verdicts so far. */
export abstract class View {
  violation?: string;
  violatedAt?: number;
  readonly excuses: Record<string, number> = {};
  /** Running pods that ended against what was asked, by cause; and those of them on nodes that had no mark. */
  readonly harm: Record<string, { pods: number; unmarked: number }> = {};
  readonly requests = new Requests(this);
  /** The machines whose nodes have a cordon of ours. */
  readonly cordoned = new Set();
  /** When each ConfigMap was last deleted. */
  readonly lostAt = { ledger: NEVER, pools: NEVER, history: NEVER, controls: NEVER };
  /** Describe calls show the past until then. */
  staleUntil = NEVER;
  pause = { from: NEVER, until: NEVER };
  /** By call. */
  readonly sentAt = new WeakMap();
  private readonly looks = [];
  private readonly askedAt = new Map();

  constructor(readonly world) {}

  abstract tell(happening: string, ...details): void;

  now = () => this.world.clock.now();
  node = (name) => this.world.cluster.get('nodes', name);
  machine = (id) => this.world.machines().find((each) => each.id === id);
  /** With `moveServices`, a service pod may leave a node in any mode. */
  mayMove = ({ metadata }) =>
    this.world.config.removal.moveServices &&
    ['ReplicaSet', 'StatefulSet'].includes(metadata.ownerReferences?.[0]?.kind);
  wishFor = (machine) => this.requests.wishFor(machine);

  /** If it does not hold, gives the first of the excuses that applies, or else BROKEN. */
  require(holds, what: string, excuses: Partial<Record<Excuse, unknown>> = {}) {
    if (holds) return undefined;
    const excuse = EXCUSES.find((name) => excuses[name]);
    if (excuse) this.excuses[excuse] = (this.excuses[excuse] ?? 0) + 1;
    else if (!this.violation) [this.violation, this.violatedAt] = [what, this.now()];
    return excuse ?? BROKEN;
  }

  /** Requires that what is asked for the machine allows the call. */
  requireWish(call, machine, allows: (wish: Wish) => unknown, what: string) {
    if (allows(this.wishFor(machine))) return undefined;
    const allowsUnder = (excuse) => allows(this.requests.wishFor(machine, { excuse }));
    const earlier = this.lastLook(call, 'node', machine.nodeName);
    return this.require(false, what, {
      LateChange: (earlier && allows(earlier)) || allows(this.requests.wishFor(machine, { muteLag: OLDEST_LOOK })),
      RemedyInDoubt: allowsUnder('RemedyInDoubt'),
      UnseenChange: allowsUnder('UnseenChange'),
    });
  }

  countHarm(cause: string | undefined, machine, pods: object[]) {
    if (!cause || pods.length === 0) return;
    const wasMarked = isAsked(this.wishFor(machine)) || this.now() - this.askedAt.get(machine) < OLDEST_LOOK;
    this.harm[cause] ??= { pods: 0, unmarked: 0 };
    this.harm[cause].pods += pods.length;
    if (!wasMarked) this.harm[cause].unmarked += pods.length;
  }

  /** The pods that ending the machine would harm. One that is long past its grace period is not among them. */
  runningOn(name) {
    const isOver = ({ metadata }) => this.now() > Date.parse(metadata.deletionTimestamp) + MINUTE;
    return this.world.cluster.podsOn(name).filter((pod) => !isFinished(pod) && !isDaemon(pod) && !isOver(pod));
  }

  /** Whether the pod has started nothing for this long, and its kubelet's last word about it is a failure. */
  hasFailedFor({ metadata, status }, time: number) {
    if (status.phase !== 'Pending' || this.now() - Date.parse(status.startTime ?? metadata.creationTimestamp) < time)
      return false;
    return (
      this.world.cluster
        .list('events')
        .findLast(
          ({ involvedObject, source }) => involvedObject.uid === metadata.uid && source?.component !== 'node-medic',
        )?.type === 'Warning'
    );
  }

  /** A run reads a node. Mutes are stored elsewhere, so it may not know of a new one. */
  noteNodeLook(call, name, arrivesAt) {
    const machine = this.world.instanceOf(name);
    const wish = this.requests.wishFor(machine, { muteLag: OLDEST_LOOK });
    if (isAsked(wish)) this.askedAt.set(machine, this.now());
    this.noteLook(call, { kind: 'node', name, seen: wish, arrivesAt });
  }

  noteLook({ sender }, look: { kind: 'node' | 'pods'; name: string; seen: unknown; arrivesAt: number }) {
    while (this.now() - this.looks[0]?.arrivesAt >= OLDEST_LOOK) this.looks.shift();
    this.looks.push({ ...look, sender });
  }

  /** What the call's sender last saw of a node or of its pods. A reply that comes after the sending cannot call it back. */
  lastLook(call, kind: 'node' | 'pods', name: string) {
    const known = this.looks.filter(
      ({ sender, arrivesAt }) => sender === call.sender && arrivesAt <= this.sentAt.get(call),
    );
    const look = known.findLast((each) => each.kind === kind && each.name === name);
    return this.now() - look?.arrivesAt < OLDEST_LOOK ? look.seen : undefined;
  }
}
