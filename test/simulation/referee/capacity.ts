import { byZone, capacityOf } from '../../../sandbox/aws/groups.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import type { View } from './view.js';

const DESCRIBE_TO_CALL = 15 * SECOND;

const RESIZES = /^autoscaling:(TerminateInstance|SetDesired|EnterStandby|ExitStandby)/;

/** How many instances Auto Scaling will end of its own accord, to reach the desired size and to even the zones. */
function endingsDue(group) {
  const sizes = byZone(group).map(({ members }) => members.length);
  const missing = Math.trunc((group.desired - capacityOf(group)) / (group.weight ?? 1));
  const launch = () => sizes[sizes.indexOf(Math.min(...sizes))]++;
  let endings = 0;
  const end = () => {
    sizes[sizes.indexOf(Math.max(...sizes))]--;
    endings++;
  };
  for (let count = Math.abs(missing); count > 0; count--) (missing > 0 ? launch : end)();
  while (Math.max(...sizes) - Math.min(...sizes) > 1) {
    launch();
    end();
  }
  return endings;
}

/** Capacity drops once for each instance, and no call of ours makes AWS end a node with a running pod. */
export class CapacityCheck {
  /** For each group that will lose an instance because of us: the call that did it, and what may excuse that. */
  private readonly blamed = new Map();
  /** By group. */
  private readonly desired = new Map();
  private readonly misledUntil = new Map();
  private dueBefore = new Map();

  constructor(private readonly view: View) {}

  ticked() {
    for (const group of this.view.world.autoScaling.groups) {
      if (group.desired !== (this.desired.get(group) ?? group.desired)) this.view.tell('resizedByOthers', group);
      this.desired.set(group, group.desired);
      if (this.blamed.has(group) && endingsDue(group) === 0) this.blamed.delete(group);
    }
  }

  calling({ action }) {
    if (!RESIZES.test(action)) return;
    this.ticked();
    this.dueBefore = new Map(this.view.world.autoScaling.groups.map((group) => [group, endingsDue(group)]));
  }

  called({ who, action }) {
    if (!RESIZES.test(action)) return;
    const { view } = this;
    for (const [group, due] of this.dueBefore) {
      this.desired.set(group, group.desired);
      const ResizedByOthers = view.now() < this.misledUntil.get(group);
      const ConfigMapDeleted = view.now() - view.lostAt[who === 'pools' ? 'pools' : 'ledger'] < MINUTE;
      if (endingsDue(group) > due) this.blamed.set(group, { action, excuses: { ResizedByOthers, ConfigMapDeleted } });
    }
    for (const { decrements, nodeName } of view.world.autoScaling.instances())
      view.require(decrements <= 1, `capacity dropped ${decrements} times for ${nodeName}`);
  }

  /** A Describe shows the change only later. And AWS's next ending may now be due to either of us. */
  resizedByOthers(group) {
    this.misledUntil.set(group, Math.max(this.view.now(), this.view.staleUntil) + DESCRIBE_TO_CALL);
    if (this.blamed.has(group)) this.blamed.get(group).excuses.ResizedByOthers = true;
  }

  endedByAws(machine, cause) {
    const { view } = this;
    const { group, nodeName } = machine;
    if (cause === 'crash' || cause === 'autoscaler') return view.tell('resizedByOthers', group);
    const pods = view.runningOn(nodeName);
    const { action, excuses } = this.blamed.get(group) ?? {};
    const what = `after our ${action}, AWS ended ${nodeName} (${cause}) under the running pod ${pods[0]?.metadata.name}`;
    view.countHarm(view.require(!action || pods.length === 0, what, excuses), machine, pods);
  }
}
