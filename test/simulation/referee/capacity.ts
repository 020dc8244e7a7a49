import { byZone, capacityOf } from '../../../sandbox/aws/groups.js';
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { NEVER, type View } from './view.js';

const DESCRIBE_TO_CALL = 15 * SECOND;

const RESIZES = /^autoscaling:(TerminateInstance|SetDesired|EnterStandby|ExitStandby)/;

/** Whether Auto Scaling will end an instance of its own accord, once it has launched what the group lacks. */
function willEndOne(group) {
  const sizes = byZone(group).map(({ members }) => members.length);
  const missing = (group.desired - capacityOf(group)) / (group.weight ?? 1);
  for (let launched = 0; launched < missing; launched++) sizes[sizes.indexOf(Math.min(...sizes))]++;
  return missing <= -1 || Math.max(...sizes) - Math.min(...sizes) > 1;
}

/** Capacity drops once for each instance, and no call of ours makes AWS end a node with a running pod. */
export class CapacityCheck {
  /** For each group that will lose an instance because of us, the call that did it. */
  private readonly blamed = new Map();
  private readonly staleUntil = new Map();
  private readonly grownAt = new Map();
  private calm = [];

  constructor(private readonly view: View) {}

  calling({ action, input }) {
    if (!RESIZES.test(action)) return;
    const { groups } = this.view.world.autoScaling;
    this.calm = groups.filter((group) => !willEndOne(group));
    for (const group of this.calm) this.blamed.delete(group);
    const group =
      action === 'autoscaling:SetDesiredCapacity' && groups.find(({ id }) => id === input.AutoScalingGroupName);
    if (!group) return;
    this.grownAt.set(group, this.view.now());
    const isLowered = input.DesiredCapacity < group.desired;
    this.view.require(!isLowered || this.isBlind(), `the desired capacity of ${group.name} was lowered`);
  }

  called({ who, action }) {
    if (!RESIZES.test(action)) return;
    for (const group of this.calm) {
      const isMisled = this.view.now() < (this.staleUntil.get(group) ?? NEVER);
      // Window: to the reaper, the pools function is someone else too.
      const wasOvertaken = who === 'reaper' && this.view.now() - this.grownAt.get(group) < DESCRIBE_TO_CALL;
      if (willEndOne(group) && !isMisled && !wasOvertaken && !this.isBlind()) this.blamed.set(group, action);
    }
    for (const { decrements, nodeName } of this.view.world.autoScaling.instances())
      this.view.require(decrements <= 1, `capacity dropped ${decrements} times for ${nodeName}`);
  }

  /** Window: someone else changes a group between our Describe and our call, or behind a stale Describe. */
  changedByOthers(group) {
    this.blamed.delete(group);
    this.staleUntil.set(group, Math.max(this.view.now(), this.view.staleUntil) + DESCRIBE_TO_CALL);
  }

  endedByAws({ group, nodeName }, cause) {
    const [pod] = this.view.runningOn(nodeName);
    this.view.require(
      !pod || cause === 'crash' || !this.blamed.has(group),
      `after our ${this.blamed.get(group)}, AWS ended ${nodeName} (${cause}) under the running pod ${pod?.metadata.name}`,
    );
  }

  /** Window: with its ledger deleted, pools cannot know that a Describe is older than its own last call. */
  private isBlind() {
    return this.view.now() - this.view.lostAt.pools < 5 * MINUTE;
  }
}
