import { taintOf } from '../../../sandbox/cluster/matching.js';
import { evicts, isAsked } from './requests.js';
import { isEnding, isProtected, OLDEST_LOOK, type View } from './view.js';

/** Nothing happens to a node unless someone asked for it, never during a pause, and never harder than the mode says. */
export class ModesCheck {
  constructor(private readonly view: View) {}

  cordoned(machine, call) {
    // A pool's node may be idle, which PoolsCheck judges. A cordon harms nothing, so the request may be a moment old.
    if (machine.group.name === 'pool' || isEnding(machine)) return;
    this.view.requireWish(call, machine, isAsked, `${machine.nodeName} was cordoned though nobody asked for it`);
  }

  /** Only a reboot uses up a person's mark. */
  patched(machine, { before, after }) {
    const isTakenOff = ({ by, name }) => by === 'person' && taintOf(before, name) && !taintOf(after, name);
    if (!this.view.requests.standing(machine).some(isTakenOff)) return;
    this.view.require(machine.reboots.length > 0, `a person's mark was taken off ${machine.nodeName}`);
    this.view.requests.end(machine, isTakenOff);
  }

  enteredStandby(machine, call) {
    const allows = ({ modes, remedies }) =>
      modes.includes('rotate') || modes.includes('surge') || remedies.includes('quarantine');
    this.view.requireWish(call, machine, allows, `${machine.nodeName} went to Standby though nobody asked for that`);
    this.requireNoPause(machine);
  }

  terminated(machine) {
    this.requireNoPause(machine);
  }

  rebooted(machine) {
    this.requireNoPause(machine);
  }

  evicted(pod, call, isAccepted) {
    const { view } = this;
    const { name, labels, deletionTimestamp } = pod.metadata;
    const machine = view.world.instanceOf(pod.spec.nodeName);
    if (!machine) return;
    const { stuckPods } = view.world.config.health;
    const isStuck = stuckPods && view.hasFailedFor(pod, stuckPods.for);
    const rules = [
      [
        labels?.last || isStuck || view.mayMove(pod) ? isAsked : evicts,
        `${name} was evicted from a node that is unmarked or waits`,
      ],
      isProtected(pod) && [(wish) => wish.isForced || wish.isUrgent, `the protected pod ${name} was evicted`],
      call.action === 'delete pods' && [(wish) => wish.modes.includes('force'), `${name} was deleted without force`],
    ];
    let cause = this.requireNoPause(machine);
    for (const [allows, what] of rules.filter(Boolean)) cause ??= view.requireWish(call, machine, allows, what);
    if (isAccepted && !deletionTimestamp) view.countHarm(cause, machine, [pod]);
  }

  private requireNoPause({ nodeName }) {
    const { from, until } = this.view.pause;
    const LateChange = this.view.now() - from < OLDEST_LOOK;
    return this.view.require(this.view.now() >= until, `${nodeName} was disrupted during a pause`, { LateChange });
  }
}
