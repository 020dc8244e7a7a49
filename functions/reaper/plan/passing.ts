// A removal that cannot go on keeps its slot, but lets others pass, one at a time.

import { holdsSlot } from '../../../shared/lifecycle/life.js';
import type { Group } from '../../../shared/machines/group.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Candidate, NodePlan } from './node-plan.js';
import { hasLastingSetback } from './outcome.js';
import { traitsOf } from './reasons.js';

type MayPass = (candidate: Candidate) => boolean;

const isQuick: MayPass = ({ empty, mode }) => empty && !replacesFirst(mode);
const isNoRotation: MayPass = ({ mode }) => mode !== 'rotate';
const isAny: MayPass = () => true;

/** Which removals may pass the one of this plan. */
function whoMayPass({ subject, record, decision }: NodePlan, ledger: Ledger): MayPass | undefined {
  // A drain for our hook has no slot to lend.
  if (!holdsSlot(record) || subject.awaitsDrain) return undefined;
  if (hasLastingSetback(ledger, subject)) return isAny;
  if (record.mode === 'rotate' && decision.action === 'wait' && record.emptiedAt === undefined) return isNoRotation;
  return ['budget', 'person'].includes(traitsOf(decision).awaits) ? isQuick : undefined;
}

/** The removals of one plan that may be passed. */
export class Passing {
  private readonly byGroup = new Map<Group, Set<MayPass>>();
  private readonly anywhere = new Set<MayPass>();

  constructor(private readonly ledger: Ledger) {}

  notice(plan: NodePlan): void {
    const [{ group }, mayPass] = [plan.subject, whoMayPass(plan, this.ledger)];
    if (!group || !mayPass) return;
    this.byGroup.set(group, (this.byGroup.get(group) ?? new Set()).add(mayPass));
    this.anywhere.add(mayPass);
  }

  inGroup(candidate: Candidate): boolean {
    return [...(this.byGroup.get(candidate.subject.group) ?? [])].some((mayPass) => mayPass(candidate));
  }

  inCluster(candidate: Candidate): boolean {
    return [...this.anywhere].some((mayPass) => mayPass(candidate));
  }
}
