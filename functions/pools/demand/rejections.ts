// A claim whose labels or tags the API server or EC2 has rejected gets no nodes for a while, or until it is edited.
import { lookUp } from '../../../shared/basics/collections.js';
import { plain } from '../../../shared/basics/text.js';
import type { Claim } from '../../../shared/claims/claim.js';
import type { PoolsLedger } from '../../../shared/state/pools.js';
import type { Rejection } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { PoolsSnapshot } from '../model/snapshot.js';
import { pauseAfter } from '../model/timing.js';

/** Anyone who may make claims can add entries, and the ledger must stay small. */
const MOST_REJECTIONS = 200;

const revisionOf = ({ uid, generation }: Claim): string => `${uid}/${generation}`;

export function rejectionOf(claim: Claim, { ledger, now }: PoolsSnapshot): Finding | undefined {
  const { retryAt = 0, cause } = lookUp(ledger.rejections, revisionOf(claim)) ?? {};
  const message = `A node could not be given the claim's labels or tags. Correct them, or wait for the next try: ${cause}`;
  return now < retryAt ? { reason: 'ClaimRejected', message } : undefined;
}

/** The ledger's rejections with the new ones, and without those of claims that have changed or gone. */
export function withRejections(
  { ledger, claimList, now }: PoolsSnapshot,
  fresh: Rejection[],
): PoolsLedger['rejections'] {
  const current = claimList.known ? new Set(claimList.claims.map(revisionOf)) : undefined;
  const kept = Object.entries(ledger.rejections ?? {}).filter(([revision]) => current?.has(revision) ?? true);
  const added = fresh.map(({ claim, cause }) => {
    const times = (lookUp(ledger.rejections, revisionOf(claim))?.times ?? 0) + 1;
    return [revisionOf(claim), { times, retryAt: now + pauseAfter(times), cause: plain(cause, 500) }] as const;
  });
  const entries = [...kept, ...added].slice(-MOST_REJECTIONS);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
