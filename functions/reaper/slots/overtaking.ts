// A removal that cannot go on keeps its slot, but lets others pass, one at a time.

import { holdsSlot } from '../../../shared/lifecycle/life.js';
import type { Group } from '../../../shared/machines/group.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Candidate, NodePlan } from '../model/node-plan.js';
import { hasLastingCallFailure } from '../model/outcome.js';
import { traitsOf } from '../model/reasons.js';

type MayOvertake = (candidate: Candidate) => boolean;

const isQuick: MayOvertake = ({ empty, mode }) => empty && !replacesFirst(mode);
const isNoRotation: MayOvertake = ({ mode }) => mode !== 'rotate';
const isAny: MayOvertake = () => true;

/** Which removals may pass the one of this plan. */
function whoMayOvertake({ state, next, decision }: NodePlan, ledger: Ledger): MayOvertake | undefined {
  // A drain for our hook has no slot to lend.
  if (!holdsSlot(next) || state.awaitsDrain) return undefined;
  if (hasLastingCallFailure(ledger, state)) return isAny;
  if (next.mode === 'rotate' && decision.action === 'wait' && next.emptiedAt === undefined) return isNoRotation;
  return ['budget', 'person'].includes(traitsOf(decision).awaits) ? isQuick : undefined;
}

/** The removals of one plan that may be passed. */
export class Overtaking {
  private readonly byGroup = new Map<Group, Set<MayOvertake>>();
  private readonly anywhere = new Set<MayOvertake>();

  constructor(private readonly ledger: Ledger) {}

  note(plan: NodePlan): void {
    const [{ group }, mayOvertake] = [plan.state, whoMayOvertake(plan, this.ledger)];
    if (!group || !mayOvertake) return;
    this.byGroup.set(group, (this.byGroup.get(group) ?? new Set()).add(mayOvertake));
    this.anywhere.add(mayOvertake);
  }

  inGroup(candidate: Candidate): boolean {
    return [...(this.byGroup.get(candidate.state.group) ?? [])].some((mayOvertake) => mayOvertake(candidate));
  }

  inCluster(candidate: Candidate): boolean {
    return [...this.anywhere].some((mayOvertake) => mayOvertake(candidate));
  }
}
