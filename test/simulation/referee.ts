import { isFinished, isReady, taintOf } from '../../sandbox/cluster/matching.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';

const BAD = 'node-medic/bad';
const modeOf = (node) => taintOf(node, BAD) && (taintOf(node, BAD).value || 'wait');

/**
 * The guarantees, checked from the world's side: it sees calls, objects and instances, never the product's records.
 * Each window that docs/guarantees.md admits to is an explicit exception here.
 */
export class Referee {
  violation?: string;
  /** Instance ids. */
  reported = new Set();
  spotWarned = new Set();
  ledgerLostAt = { ledger: Number.NEGATIVE_INFINITY, pools: Number.NEGATIVE_INFINITY };
  private readonly lastLook = new Map();
  private readonly busyAt = new Map();
  private readonly disrupting = new Map();
  private readonly owed = new Map();
  private readonly unsureUntil = new Map();

  constructor(private readonly world) {
    world.autoScaling.onTerminate = (instance, cause) => cause === 'call' && this.terminating(instance);
    world.cluster.onDelete = (pod) => this.disrupted(pod, 'delete');
    world.kubelet.onJoin = (name) => this.repaid(world.instanceOf(name).group, 1);
    world.onTick = () => this.watchPods();
  }

  require(holds, what) {
    if (!holds) this.violation ??= what;
  }

  /** A node arrived, or the group wants fewer. */
  repaid(group, count) {
    this.owed.set(group, Math.max(0, (this.owed.get(group) ?? 0) - count));
  }

  /** Window: a stale Describe misstates a group's shortfall, if its size has changed for other reasons. */
  distrustSize(group) {
    this.unsureUntil.set(group, this.world.clock.now() + 10 * MINUTE);
  }

  /** Window: the mark can change between the reaper's last look at the node and its next call. */
  sawReply({ who, action, name, input }, reply) {
    if (who === 'reaper' && /^(get|patch) nodes/.test(action) && reply.status === 200)
      this.lastLook.set(name, reply.body);

    if (reply.status === 429) for (const { group } of this.disrupting.keys()) group.refusedAt = this.world.clock.now();
    if (action !== 'patch nodes' || reply.status !== 200) return;
    const isOwnMark = input.spec?.taints?.some(({ key, timeAdded }) => key === BAD && timeAdded);
    if (isOwnMark)
      this.require(this.reported.has(this.world.instanceOf(name)?.id), `${name} was marked though nobody reported it`);
  }

  sawRequest({ action, name, input }) {
    // A drain is under way even while a budget refuses every eviction.
    const pod =
      action === 'create pods/eviction' &&
      this.world.cluster.list('pods').find(({ metadata }) => metadata.name === name);
    if (pod) this.disrupted(pod, 'evict');
    if (action === 'autoscaling:EnterStandby')
      this.enteringStandby(this.world.autoScaling.instances().find(({ id }) => id === input.InstanceIds[0]));
    if (action !== 'autoscaling:SetDesiredCapacity') return;
    const group = this.world.autoScaling.groups.find(({ id }) => id === input.AutoScalingGroupName);
    // Window: with its ledger deleted, pools cannot know that a Describe is older than its own last call.
    const isBlind = this.world.clock.now() - this.ledgerLostAt.pools < 5 * MINUTE;
    this.require(
      input.DesiredCapacity >= group.desired || isBlind,
      `the desired capacity of ${group.name} was lowered`,
    );
  }

  runEnded() {
    this.lastLook.clear();
  }

  private nodeNamed = (name) => this.world.cluster.list('nodes').find(({ metadata }) => metadata.name === name);

  private authorises(name, test) {
    return [this.nodeNamed(name), this.lastLook.get(name)].some((node) => node && test(node));
  }

  private runningOn(name) {
    const isOver = ({ metadata }) => this.world.clock.now() > Date.parse(metadata.deletionTimestamp) + MINUTE;
    return this.world.cluster
      .list('pods')
      .filter((pod) => pod.spec.nodeName === name && !isFinished(pod) && !isOver(pod));
  }

  private terminating(instance) {
    const { nodeName: name, group } = instance;
    const isBad = this.authorises(name, modeOf);
    const idleFor = this.world.clock.now() - (this.busyAt.get(name) ?? 0);
    const isIdle =
      this.authorises(name, (node) => taintOf(node, 'node-medic/idle')) &&
      idleFor >= this.world.config.pools[0]?.onDemand.idleTimeout - SECOND;
    this.require(isBad || isIdle, `${name} was terminated with no mark`);
    this.require(this.runningOn(name).length === 0, `${name} was terminated under a running pod`);
    this.begin(instance);
    this.disrupting.delete(instance);
    if (instance.state === 'InService' && instance.decrements === 0) this.owe(instance);
    instance.endedByUsAt = this.world.clock.now();
    this.require(group.name !== 'pool' || isBad || instance.decrements === 1, `the idle node ${name} was replaced`);
  }

  private disrupted(pod, how) {
    const { nodeName } = pod.spec;
    const instance = this.world.instanceOf(nodeName);
    const isSpot = this.spotWarned.has(instance?.id);
    const allows = (...modes) => this.authorises(nodeName, (node) => modes.includes(modeOf(node)));
    const { name, annotations } = pod.metadata;
    this.require(how === 'evict' || allows('force'), `${name} was deleted, past any budget, without force`);
    this.require(
      isSpot || allows('surge', 'drain', 'force'),
      `${name} was evicted from a node that is unmarked or waits`,
    );
    this.require(
      !annotations?.['karpenter.sh/do-not-disrupt'] || isSpot || allows('force'),
      `the protected pod ${name} was evicted`,
    );
    const isStillDrained = ['surge', 'drain', 'force'].includes(modeOf(this.nodeNamed(nodeName)));
    if (isStillDrained && instance && !instance.state.startsWith('Terminating')) this.begin(instance);
  }

  private enteringStandby(instance) {
    if (instance?.state !== 'InService') return;
    this.require(this.authorises(instance.nodeName, modeOf), `${instance.nodeName} went to Standby with no mark`);
    if (modeOf(this.nodeNamed(instance.nodeName))) this.begin(instance);
  }

  /** A group that is whole is owed nothing, however it got there. */
  private owedTo(group) {
    const serving = group.instances.filter(
      ({ state, joinsAt }) => state === 'InService' && joinsAt <= this.world.clock.now(),
    );
    this.owed.set(group, Math.min(this.owed.get(group) ?? 0, Math.max(0, group.desired - serving.length)));
    return this.owed.get(group);
  }

  private owe({ id, group }) {
    if (!this.spotWarned.has(id)) this.owed.set(group, (this.owed.get(group) ?? 0) + 1);
  }

  /** A removal counts from its first disruptive step until it is called off, or a node has come in its place. */
  private begin(instance) {
    const { group, id, nodeName } = instance;
    if (this.disrupting.has(instance) || this.spotWarned.has(id)) return;
    const now = this.world.clock.now();
    const underWay = [...this.disrupting.keys()].filter((other) => other.group === group);
    const inFlight = underWay.length + this.owedTo(group) + 1;
    // An empty node may pass a drain that is stuck, or was at the reaper's last look.
    const isStuck = (other) => this.runningOn(other.nodeName).length > 0;
    const passes = this.runningOn(nodeName).length === 0 && (underWay.some(isStuck) || now - group.refusedAt < MINUTE);
    // A drain whose mark was swapped between two sweeps goes on in its slot, and may have been passed meanwhile.
    const goesOn = instance.hasBegun;
    // Within one pass, the empty node's call can come before the first call of a removal that has a slot.
    const wasPassed = now - group.passedAt < SECOND;
    if (passes) group.passedAt = now;
    instance.hasBegun = true;
    // Window: a deleted ledger is rebuilt from the nodes, and a removal whose node is gone may have left no trace there.
    const isExcused = now - this.ledgerLostAt.ledger < 10 * MINUTE || now < this.unsureUntil.get(group);
    const limit = this.world.config.removal.maxInFlight + Number(passes || wasPassed || goesOn || false);
    this.require(inFlight <= limit || isExcused, `${nodeName} makes ${inFlight} removals at once in ${group.name}`);
    this.disrupting.set(instance, now);
  }

  /** Someone has taken a mark off or changed it, so the removal may have been called off. */
  markChanged(instance) {
    this.disrupting.delete(instance);
  }

  private watchPods() {
    const now = this.world.clock.now();
    const teams = new Map();
    for (const pod of this.world.cluster.list('pods')) {
      const { nodeName } = pod.spec;
      const team = pod.metadata.labels?.team;
      if (!team || !nodeName || isFinished(pod)) continue;
      this.busyAt.set(nodeName, now);
      this.require((teams.get(nodeName) ?? team) === team, `two exclusive workloads share ${nodeName}`);
      teams.set(nodeName, team);
    }
    for (const group of this.owed.keys()) this.owedTo(group);
    const marked = new Set(
      this.world.cluster
        .list('nodes')
        .filter((node) => isReady(node) && modeOf(node))
        .map(({ metadata }) => metadata.name),
    );
    for (const instance of this.disrupting.keys()) {
      if (
        !marked.has(instance.nodeName) ||
        instance.state.startsWith('Terminating') ||
        this.spotWarned.has(instance.id)
      )
        this.disrupting.delete(instance);
    }
    for (const { decrements, nodeName } of this.world.autoScaling.instances())
      this.require(decrements <= 1, `capacity dropped ${decrements} times for ${nodeName}`);
  }
}
