import { isReady } from '../../../sandbox/cluster/matching.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { asksFor, evicts, isEnding, isProtected, modeOf, NEVER, type View } from './view.js';

interface Removal {
  since: number;
  /** The UIDs of the pods whose last eviction was not accepted. */
  refused: Set<string>;
  isStuck: boolean;
  stuckUntil: number;
}

/** A group's slots are not exceeded. A removal counts from its first disruptive step until it is called off, or a node has come in its place. */
export class SlotsCheck {
  private readonly underWay = new Map<any, Removal>();
  private readonly quarantined = new Set();
  private readonly everBegun = new Set();
  /** Machines that keep a slot though none comes in their place, each with a test for whether that is over. */
  private readonly away = new Map();
  /** By group. */
  private readonly owed = new Map();
  private readonly unsureUntil = new Map();
  private readonly changedAt = new Map();
  private readonly spareJoinedAt = new Map();
  private readonly passedAt = new Map();

  constructor(private readonly view: View) {}

  calling({ action, input }) {
    const machine = action === 'autoscaling:EnterStandby' && this.view.machine(input.InstanceIds[0]);
    const node = machine?.state === 'InService' && this.view.node(machine.nodeName);
    if (!node || !modeOf(node)) return;
    if (!asksFor(node, 'quarantine')) return this.begin(machine);
    this.vacate(machine, true);
    this.quarantined.add(machine);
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

  /** To the product, an eviction with no answer was not accepted either. */
  failed(call) {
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
    this.vacate(machine, false);
    this.away.set(machine, () => this.view.now() >= backAt || isEnding(machine) || this.view.spotWarned.has(machine));
  }

  joined({ group }) {
    if (!this.owed.get(group)) this.spareJoinedAt.set(group, this.view.now());
    this.repay(group);
  }

  scaledIn(group) {
    this.repay(group);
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
    for (const group of this.owed.keys()) this.owedTo(group);
    for (const machine of this.underWay.keys()) {
      const node = this.view.node(machine.nodeName);
      const goesOn = modeOf(node) && isReady(node) && !isEnding(machine) && !this.view.spotWarned.has(machine);
      if (!goesOn) this.underWay.delete(machine);
    }
    this.lookForStuckDrains();
  }

  /** A pod that is only slow to exit does not make a drain stuck. Window: one that was stuck at the last sweep counts. */
  private lookForStuckDrains() {
    const now = this.view.now();
    for (const [{ nodeName }, removal] of this.underWay) {
      const isOverdue = now - removal.since > this.view.world.config.removal.drainTimeout - MINUTE;
      const holds = (pod) => isProtected(pod) || removal.refused.has(pod.metadata.uid);
      if (removal.isStuck) removal.stuckUntil = now + MINUTE;
      removal.isStuck = isOverdue || this.view.runningOn(nodeName).some(holds);
    }
  }

  /** Window: a stale Describe misstates a group's shortfall, if its size has changed for other reasons. */
  private distrust(group) {
    this.unsureUntil.set(group, this.view.now() + 10 * MINUTE);
  }

  private vacate(machine, isReplaced) {
    this.begin(machine);
    this.underWay.delete(machine);
    if (!isReplaced || this.view.spotWarned.has(machine)) return;
    const { group } = machine;
    // Window: a node that turns Ready between the last look and this call is taken for the replacement.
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
    const others = [...this.underWay].filter(([other]) => other.group === group);
    const away = [...this.away].filter(([other, isOver]) => other !== machine && other.group === group && !isOver());
    const inFlight = others.length + away.length + this.owedTo(group) + 1;
    const isAnyStuck = others.some(([, { isStuck, stuckUntil }]) => isStuck || now < stuckUntil);
    const isRotating = (each) => modeOf(view.node(each.nodeName)) === 'rotate';
    const passesRotation = !isRotating(machine) && others.some(([other]) => isRotating(other));
    const passes = passesRotation || (isAnyStuck && view.runningOn(nodeName).length === 0);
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
    this.underWay.set(machine, { since: now, refused: new Set(), isStuck: false, stuckUntil: NEVER });
  }
}
