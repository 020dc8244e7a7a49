import type { Group } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import type { ProjectedGroup, SizeChange, SizeRefusal, UnconfirmedCall } from '../../../shared/machines/projection.js';
import { project, unbalancesZones, withCall } from '../../../shared/machines/projection.js';

/** Each group's size as one plan sees it: the Describe, our unconfirmed calls, and the calls that the plan has decided. */
export class GroupSizes {
  private readonly projected = new Map<Group, ProjectedGroup>();
  private readonly beforePlan = new Map<Group, ProjectedGroup>();

  constructor(
    private readonly calls: Map<Group, UnconfirmedCall[]>,
    /** The ledger was lost a short while ago, and with it all notes of our calls. */
    private readonly hasLostCalls: boolean,
  ) {}

  of(group: Group): ProjectedGroup {
    const projected = this.projected.get(group) ?? this.project(group, this.calls.get(group) ?? []);
    this.projected.set(group, projected);
    return projected;
  }

  /** The same without the calls for one machine, to ask whether such a call may be repeated. */
  ignoring(group: Group, machine: Machine): ProjectedGroup {
    const others = this.calls.get(group)?.filter((call) => call.kind === 'setDesired' || call.machine !== machine);
    return this.project(group, others ?? []);
  }

  /** Whether the change leaves the zones even only if some of the calls that the plan has decided succeed. */
  restsOnOtherCalls(group: Group, change: SizeChange): boolean {
    const [before, after] = [this.beforePlan.get(group), this.of(group)];
    return before !== undefined && (unbalancesZones(after, change, before) || unbalancesZones(before, change, after));
  }

  /** Counts a call that the plan has decided. */
  note(group: Group, change: SizeChange): void {
    if (!this.beforePlan.has(group)) this.beforePlan.set(group, this.of(group));
    this.projected.set(group, withCall(this.of(group), change));
    this.calls.set(group, [...(this.calls.get(group) ?? []), change]);
  }

  private project(group: Group, calls: readonly UnconfirmedCall[]): ProjectedGroup {
    const projected = project(group, calls);
    return this.hasLostCalls ? { ...projected, inDoubt: true } : projected;
  }
}
/** `scalingIn`: the group has more members than it wants, so the node can go with no decrement and no replacement. */
export type ShrinkRefusal = SizeRefusal | 'scalingIn';
