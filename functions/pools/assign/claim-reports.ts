import { nameSome } from '../../../shared/basics/text.js';
import type { Claim, ClaimState } from '../../../shared/claims/claim.js';
import type { Grant } from '../allocate/allocate.js';
import { typeRank } from '../allocate/launch-options.js';
import { ownerOf } from '../fit/candidates.js';
import type { GroupCapacity, PoolContext } from '../fit/group-capacity.js';
import type { ClaimReport, PodMessage } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { GroupView, Requests } from '../model/snapshot.js';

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

function typeRefusal({ spec }: Claim, capacities: readonly GroupCapacity[]): Finding | undefined {
  const wanted = spec?.instanceTypes ?? [];
  if (capacities.length === 0 || capacities.some(({ next }) => typeRank(next, wanted) !== undefined)) return undefined;
  const offered = nameSome([...new Set(capacities.map(({ next }) => next.instanceTypes.join(' with ')))], 10);
  return {
    reason: 'NoInstanceType',
    message: `No group of the pool launches only ${wanted.join(' or ')}. It offers: ${offered}.`,
  };
}

/** The claims whose instance types no group has, and what their pods are told. */
export function withoutTheirType(
  { capacities }: PoolContext,
  { claims: all, queue }: Requests,
  groups: readonly GroupView[],
): { claims: ClaimReport[]; podMessages: PodMessage[] } {
  const claims = all.flatMap((claim) => {
    const refusal = typeRefusal(claim, capacities);
    return refusal ? heldClaim(claim, 'Invalid', refusal, groups) : [];
  });
  const podMessages = claims.flatMap(({ claim, finding }) =>
    queue.filter((batch) => batch.claim === claim.id).map(({ pods }) => ({ pods, finding })),
  );
  return { claims, podMessages };
}

/** A claim's status says what was seen, never what this plan is about to do. */
export function claimReport(
  claim: Claim,
  { requester, taken, whyShort }: Grant,
  whyUnscheduled: Finding | undefined,
): ClaimReport {
  const { held, toStartWith, startsNow, ownNodes, unavailable } = requester;
  const ready = ownNodes.flatMap(({ live: { target } }) => (target.node.ready ? target.node.name : [])).sort();
  const message = `These of its nodes take no new pods, as they are marked, cordoned or not Ready: ${nameSome(unavailable, 10)}.`;
  const lacking: Finding | undefined =
    unavailable.length > 0 && taken.length === 0 ? { reason: 'NodesUnavailable', message } : undefined;
  const trouble = whyShort ?? whyUnscheduled ?? lacking;
  const report = (state: ClaimState, finding: Finding): ClaimReport => ({
    claim,
    state,
    nodes: held,
    finding,
    hasStarted: startsNow && held >= toStartWith,
  });

  if (ready.length > 0 && held >= toStartWith)
    return report('Ready', trouble ?? { reason: 'ClaimReady', message: `Its nodes: ${nameSome(ready, 10)}.` });
  if (trouble) return report('Pending', trouble);
  if (taken.length === 0 && held === 0)
    return report('Idle', { reason: 'ClaimIdle', message: 'It gets its nodes when a pod asks for it.' });
  const groupId = taken.find(({ live }) => !live)?.group.id;
  return report('Pending', { reason: 'AwaitingNode', message: 'Its nodes are on their way.', groupId });
}
