import { nameSome } from '../../../shared/basics/text.js';
import type { Claim, ClaimState } from '../../../shared/claims/claim.js';
import type { Batch, GroupView } from '../snapshot.js';
import type { Grant } from './allocation.js';
import { typeRank } from './offers.js';
import type { ClaimReport, Notice } from './parts.js';
import type { Finding } from './reasons.js';
import { ownerOf } from './rooms.js';
import type { Stock } from './stock.js';

/** For a claim that gets nothing in this plan. Its running pods keep their nodes. */
export function heldClaim(
  claim: Claim,
  state: ClaimState,
  finding: Finding,
  groups: readonly GroupView[],
): ClaimReport {
  const nodes = groups.flatMap((group) => group.nodes.filter((node) => ownerOf(node) === claim.id)).length;
  return { claim, state, nodes, finding, hasStarted: false };
}

function typeRefusal({ spec }: Claim, stocks: readonly Stock[]): Finding | undefined {
  const wanted = spec?.instanceTypes ?? [];
  if (stocks.length === 0 || stocks.some(({ next }) => typeRank(next, wanted) !== undefined)) return undefined;
  const offered = nameSome([...new Set(stocks.map(({ next }) => next.instanceTypes.join(' with ')))], 10);
  return {
    reason: 'NoInstanceType',
    message: `No group of the pool launches only ${wanted.join(' or ')}. It offers: ${offered}.`,
  };
}

/** The claims whose instance types no group has, and what their pods are told. */
export function withoutTheirType(
  all: readonly Claim[],
  stocks: readonly Stock[],
  queue: readonly Batch[],
  groups: readonly GroupView[],
): { claims: ClaimReport[]; notices: Notice[] } {
  const claims = all.flatMap((claim) => {
    const refusal = typeRefusal(claim, stocks);
    return refusal ? heldClaim(claim, 'Invalid', refusal, groups) : [];
  });
  const notices = claims.flatMap(({ claim, finding }) =>
    queue.filter((batch) => batch.claim === claim.id).map(({ pods }) => ({ pods, finding })),
  );
  return { claims, notices };
}

/** It says what was seen, not what this plan is about to do. `doubt` is what the scheduler has against its pods. */
export function claimReport(
  claim: Claim,
  { workload, taken, shortfall }: Grant,
  doubt: Finding | undefined,
): ClaimReport {
  const { held, start, startsNow, rooms } = workload;
  const ready = rooms.flatMap(({ live: { target } }) => (target.node.ready ? target.node.name : [])).sort();
  const trouble = shortfall ?? doubt;
  const report = (state: ClaimState, finding: Finding): ClaimReport => ({
    claim,
    state,
    nodes: held,
    finding,
    hasStarted: startsNow && held >= start,
  });

  if (ready.length > 0 && held >= start)
    return report('Ready', trouble ?? { reason: 'ClaimReady', message: `Its nodes: ${nameSome(ready, 10)}.` });
  if (trouble) return report('Pending', trouble);
  if (taken.length === 0 && held === 0)
    return report('Idle', { reason: 'ClaimIdle', message: 'It gets its nodes when a pod asks for it.' });
  const groupId = taken.find(({ live }) => !live)?.group.id;
  return report('Pending', { reason: 'AwaitingNode', message: 'Its nodes are on their way.', groupId });
}
