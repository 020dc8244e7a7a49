// A removal that is stuck keeps its slot. So that it does not hold up the whole group, the group then gets one extra
// slot, in which other removals overtake it one at a time.
import { holdsSlot } from '../../../shared/lifecycle/life.js';
import type { Group } from '../../../shared/machines/group.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import { hasLastingCallFailure } from '../model/outcome.js';
import { traitsOf } from '../model/reasons.js';

type MayOvertake = (candidate: Candidate) => boolean;

const emptyNodes: MayOvertake = ({ empty, mode }) => empty && !replacesFirst(mode);
const allButRotations: MayOvertake = ({ mode }) => mode !== 'rotate';
const everyone: MayOvertake = () => true;

/** Which removals may overtake the one that this plan is about. Undefined if that removal is not stuck. */
function whoMayOvertake({ state, next, decision, isOverdue }: NodePlan, ledger: Ledger): MayOvertake | undefined {
  // A drain for our termination hook has no slot.
  if (!holdsSlot(next) || state.awaitsDrain) return undefined;
  if (hasLastingCallFailure(ledger, state)) return everyone;
  // The rotation has its replacement, so the group lacks nothing while the jobs finish.
  if (next.mode === 'rotate' && decision.action === 'wait' && next.emptiedAt === undefined) return allButRotations;
  // A second drain would compete for the same disruption budget, but an empty node needs none.
  const { awaits } = traitsOf(decision);
  return ['budget', 'person'].includes(awaits) || (awaits === 'workload' && isOverdue) ? emptyNodes : undefined;
}

/** Planned work never takes the extra slot. */
const mayUse = (offers: Iterable<MayOvertake> | undefined, candidate: Candidate): boolean =>
  !candidate.next.planned && [...(offers ?? [])].some((mayOvertake) => mayOvertake(candidate));

/** The stuck removals that one plan has met so far. */
export class Overtaking {
  private readonly byGroup = new Map<Group, Set<MayOvertake>>();
  private readonly anywhere = new Set<MayOvertake>();

  constructor(private readonly ledger: Ledger) {}

  note(plan: NodePlan): void {
    const [{ group }, mayOvertake] = [plan.state, whoMayOvertake(plan, this.ledger)];
    if (group && mayOvertake) this.add(group, mayOvertake);
  }

  /** A repair may overtake a planned removal, whatever that waits for. */
  notePlanned(group: Group): void {
    this.add(group, everyone);
  }

  /** Whether the candidate may have its group's extra slot. */
  inGroup(candidate: Candidate): boolean {
    return mayUse(this.byGroup.get(candidate.state.group), candidate);
  }

  /** Whether it may have the extra slot above `maxInFlightTotal`. */
  inCluster(candidate: Candidate): boolean {
    return mayUse(this.anywhere, candidate);
  }

  private add(group: Group, mayOvertake: MayOvertake): void {
    this.byGroup.set(group, (this.byGroup.get(group) ?? new Set()).add(mayOvertake));
    this.anywhere.add(mayOvertake);
  }
}
