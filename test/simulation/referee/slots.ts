import { isReady } from '../../../sandbox/cluster/matching.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { START } from '../setting.js';
import { asksFor, evicts, isEnding, isProtected, modeOf, NEVER, type View } from './view.js';

/** Calls that have been failing for this long let any node pass. */
const LASTING = 2 * MINUTE;

interface Removal {
  since: number;
  /** The UIDs of the pods whose last eviction was not accepted. */
  refused: Set<string>;
  isStuck: boolean;
}

/** A group's slots are not exceeded. A removal counts from its first disruptive step until it is called off, or a node has come in its place. */
export class SlotsCheck {
  private readonly underWay = new Map<any, Removal>();
  private readonly quarantined = new Set();
  private readonly everQuarantined = new Set();
  private readonly everBegun = new Set();
  private readonly failingSince = new Map();
  private readonly keepFailing = new Set<any>();
  /** Machines that their group lacks and that hold no slot, each with a test for whether it is back. */
  private readonly returning = new Map();
  /** Machines that keep a slot though none comes in their place, each with a test for whether that is over. */
  private readonly away = new Map();
  /** By group. */
  private readonly owed = new Map();
  private readonly unsureUntil = new Map();
  private readonly changedAt = new Map();
  private readonly spareJoinedAt = new Map();
  private readonly passedAt = new Map();
  private readonly stuckAt = new Map();

  constructor(private readonly view: View) {}

  calling(call) {
    const { action, input } = call;
    this.noteChangeOfCourse(call);
    const released = action === 'autoscaling:ExitStandby' && this.view.machine(input.InstanceIds[0]);
    if (released) this.returning.set(released, () => released.state === 'InService');
    const machine = action === 'autoscaling:EnterStandby' && this.view.machine(input.InstanceIds[0]);
    const node = machine?.state === 'InService' && this.view.node(machine.nodeName);
    if (!node || !modeOf(node)) return;
    if (!asksFor(node, 'quarantine')) return this.begin(machine);
    this.vacate(machine, true);
    this.quarantine(machine);
  }

  delayed(call) {
    this.noteChangeOfCourse(call);
  }

  /** A drain is under way even while a budget refuses every eviction. */
  disrupted({ metadata: { uid, labels }, spec: { nodeName } }, { isAccepted }) {
    const [machine, mode] = [this.view.world.instanceOf(nodeName), modeOf(this.view.node(nodeName))];
    if (!machine || isEnding(machine) || !(labels?.last ? mode : evicts(mode))) return;
    // A stale Describe can hide a quarantine, whose machine is already accounted for.
    if (this.quarantined.has(machine) && machine.state !== 'InService') return;
    this.begin(machine);
    this.underWay.get(machine)?.refused[isAccepted ? 'delete' : 'add'](uid);
    this.lookForStuckDrains();
  }

  /** To the product, an eviction with no answer was not accepted, and a removal whose call has none has begun. */
  failed(call) {
    const machine = this.view.machine(call.input?.InstanceId ?? call.input?.InstanceIds?.[0]);
    if (machine && this.mayPass(machine)) this.everBegun.add(machine);
    this.noteSetback(machine ?? (call.action.endsWith(' nodes') && this.view.world.instanceOf(call.name)));
    const pod = call.action === 'create pods/eviction' && this.view.pod(call);
    if (pod) this.underWay.get(this.view.world.instanceOf(pod.spec.nodeName))?.refused.add(pod.metadata.uid);
  }

  terminated(machine) {
    // A quarantined machine has been replaced long ago.
    if (machine.state === 'Standby' && asksFor(this.view.node(machine.nodeName), 'quarantine')) return;
    this.vacate(machine, machine.state === 'InService' && machine.decrements === 0);
    if (machine.claimName) this.away.set(machine, () => !machine.group.machines.includes(machine));
  }

  rebooted(machine) {
    const backAt = this.view.now() + machine.group.rebootTime;
    if (this.costsNothing(machine)) {
      if (machine.state === 'InService') this.returning.set(machine, () => this.view.now() >= backAt);
      return;
    }
    this.vacate(machine, false);
    this.away.set(machine, () => this.view.now() >= backAt || isEnding(machine) || this.view.spotWarned.has(machine));
  }

  joined({ group }) {
    this.lacksOneLess(group);
  }

  scaledIn(group) {
    this.lacksOneLess(group);
  }

  /** Someone has taken a mark off or changed it, so the removal may have been called off. */
  markChanged(machine) {
    this.underWay.delete(machine);
    if (!modeOf(this.view.node(machine?.nodeName)) && this.quarantined.delete(machine)) this.repay(machine.group);
  }

  changedByOthers(group) {
    this.changedAt.set(group, this.view.now());
    if (this.view.now() < this.view.staleUntil) this.distrust(group);
  }

  frozen() {
    for (const group of this.view.world.autoScaling.groups)
      if (group.name === 'pool' || this.view.now() - this.changedAt.get(group) < 2 * MINUTE) this.distrust(group);
  }

  ticked() {
    for (const [machine, isBack] of this.returning)
      if (isBack() && this.returning.delete(machine)) this.lacksOneLess(machine.group);
    for (const group of this.owed.keys()) this.owedTo(group);
    for (const machine of this.underWay.keys()) {
      const node = this.view.node(machine.nodeName);
      const goesOn = modeOf(node) && isReady(node) && !isEnding(machine) && !this.view.spotWarned.has(machine);
      // A machine that a surge has put in Standby enters quarantine with no further call.
      const isKept = machine.state !== 'InService' && asksFor(node, 'quarantine') && this.isEmpty(machine);
      if (isKept) this.quarantine(machine);
      if (!goesOn || isKept) this.underWay.delete(machine);
    }
    this.lookForStuckDrains();
  }

  /** A pod that is only slow to exit does not make a drain stuck. Window: one that was stuck at the last sweep counts. */
  private lookForStuckDrains() {
    const now = this.view.now();
    for (const [{ nodeName, group }, removal] of this.underWay) {
      const isOverdue = now - removal.since > this.view.world.config.removal.drainTimeout - MINUTE;
      const holds = (pod) => isProtected(pod) || removal.refused.has(pod.metadata.uid);
      if (removal.isStuck) this.stuckAt.set(group, now);
      removal.isStuck = isOverdue || this.view.runningOn(nodeName).some(holds);
    }
  }

  /** Window: a stale Describe misstates a group's shortfall, if its size has changed for other reasons. */
  private distrust(group) {
    this.unsureUntil.set(group, this.view.now() + 10 * MINUTE);
  }

  /** Reports have called the removal off or softened it. That holds from the write, whether or not the write lands. */
  private noteChangeOfCourse({ action, name, input }) {
    if (action === 'patch nodes' && input.spec?.taints && modeOf(input) !== modeOf(this.view.node(name)))
      this.underWay.delete(this.view.world.instanceOf(name));
  }

  private noteSetback(machine) {
    if (!machine || !modeOf(this.view.node(machine.nodeName))) return;
    if (!this.failingSince.has(machine)) this.failingSince.set(machine, this.view.now());
    if (this.view.now() - this.failingSince.get(machine) >= LASTING) this.keepFailing.add(machine);
  }

  private quarantine(machine) {
    this.quarantined.add(machine);
    this.everQuarantined.add(machine);
    this.away.delete(machine);
  }

  private isEmpty({ nodeName }) {
    return this.view.runningOn(nodeName).every((pod) => this.view.hasJustPassedCordon(pod));
  }

  private othersOf(machine) {
    return [...this.underWay].filter(([other]) => other !== machine && other.group === machine.group);
  }

  /** Its group has been given another for it already, or it is a replacement that has failed and is still waited for. */
  private costsNothing(machine) {
    const { group, nodeName, state } = machine;
    if (state !== 'InService') return this.everQuarantined.has(machine);
    const followsSpot = [...this.view.spotWarned].some((other: any) => other.group === group && isEnding(other));
    const followsStandby = group.instances.some((other) => other.state.endsWith('Standby'));
    const isAwaited = this.owed.get(group) > 0 || followsSpot || followsStandby;
    return isAwaited && this.isNew(machine) && !isReady(this.view.node(nodeName)) && this.isEmpty(machine);
  }

  private isNew({ nodeName }) {
    return Date.parse(this.view.node(nodeName)?.metadata.creationTimestamp) > START;
  }

  private mayPass(machine) {
    const isRotating = ({ nodeName }) => modeOf(this.view.node(nodeName)) === 'rotate';
    const others = this.othersOf(machine);
    const wasStuck = this.view.now() - (this.stuckAt.get(machine.group) ?? NEVER) < MINUTE;
    const passesRotation = !isRotating(machine) && others.some(([other]) => isRotating(other));
    const passesFailure = [machine, ...others.map(([other]) => other)].some((each) => this.keepFailing.has(each));
    return (
      passesRotation ||
      passesFailure ||
      ((wasStuck || others.some(([, { isStuck }]) => isStuck)) && this.isEmpty(machine))
    );
  }

  private lacksOneLess(group) {
    if (!this.owed.get(group)) this.spareJoinedAt.set(group, this.view.now());
    this.repay(group);
  }

  private vacate(machine, isReplaced) {
    if (this.costsNothing(machine)) return;
    this.begin(machine);
    this.underWay.delete(machine);
    if (!isReplaced || this.view.spotWarned.has(machine)) return;
    const { group } = machine;
    // Window: a node that turns Ready, or a scale-in, between the last look and this call is taken for the replacement.
    const isAnswered = this.view.now() - this.spareJoinedAt.get(group) < MINUTE / 2;
    this.spareJoinedAt.delete(group);
    if (!isAnswered) this.owed.set(group, (this.owed.get(group) ?? 0) + 1);
  }

  private repay(group) {
    this.owed.set(group, Math.max(0, (this.owed.get(group) ?? 0) - 1));
  }

  /** A group that is whole is owed nothing, however it got there. */
  private owedTo(group) {
    if (!this.owed.get(group)) return 0;
    const serving = group.instances.filter(({ state, joinsAt }) => state === 'InService' && joinsAt <= this.view.now());
    const lacking = Math.max(0, group.desired / (group.weight ?? 1) - serving.length);
    this.owed.set(group, Math.min(this.owed.get(group) ?? 0, lacking));
    return this.owed.get(group);
  }

  private begin(machine) {
    const { view } = this;
    const { group, nodeName } = machine;
    if (this.underWay.has(machine) || view.spotWarned.has(machine)) return;
    const now = view.now();
    const away = [...this.away].filter(
      ([other, isOver]) => other !== machine && other.group === group && !this.underWay.has(other) && !isOver(),
    );
    const inFlight = this.othersOf(machine).length + away.length + this.owedTo(group) + 1;
    const passes = this.mayPass(machine);
    // Window: a drain whose mark was swapped between two sweeps goes on in its slot, and may have been passed meanwhile.
    const goesOn = this.everBegun.has(machine);
    // Within one pass, the empty node's call can come before the first call of a removal that has a slot.
    const wasPassed = now - (this.passedAt.get(group) ?? NEVER) < MINUTE / 4;
    // Window: a deleted ledger is rebuilt from the nodes, and a removal whose node is gone may have left no trace there.
    const isExcused = now - view.lostAt.ledger < 10 * MINUTE || now < (this.unsureUntil.get(group) ?? NEVER);
    const { maxInFlight } = view.world.config.removal;
    // No group here has more than ten nodes, so 10% is one.
    const limit = (maxInFlight === '10%' ? 1 : maxInFlight) + Number(passes || wasPassed || goesOn);
    view.require(inFlight <= limit || isExcused, `${nodeName} makes ${inFlight} removals at once in ${group.name}`);
    if (passes) this.passedAt.set(group, now);
    this.everBegun.add(machine);
    this.underWay.set(machine, { since: now, refused: new Set(), isStuck: false });
  }
}
