// Which pool serves each waiting pod and each claim, or why none does.
import { nameSome } from '../../../shared/basics/text.js';
import type { Claim } from '../../../shared/claims/claim.js';
import { claimRefusal } from '../../../shared/claims/refusals.js';
import type { Pool } from '../../../shared/config/schema.js';
import { CLAIM_LABEL } from '../../../shared/names/keys.js';
import { admits, isClaimOf } from '../../../shared/pods/asking.js';
import type { Finding, PoolReason } from '../model/reasons.js';
import type { Batch, ClaimList, PoolsSnapshot } from '../model/snapshot.js';
import { rejectionOf } from './rejections.js';

export interface Routed<Item> {
  item: Item;
  /** Undefined if the pod or claim names no pool that exists. */
  pool?: Pool;
  refusal?: Finding;
}

export const claimsUnreadable = (cause: string): Finding => ({
  reason: 'ClaimsUnreadable',
  message: `No node is claimed or freed while the claims cannot be read: ${cause}.`,
});

export const routeClaim = (claim: Claim, pools: readonly Pool[], snapshot: PoolsSnapshot): Routed<Claim> => ({
  item: claim,
  pool: pools.find(({ name, claims }) => claims && name === claim.spec?.pool),
  refusal: claimRefusal(claim, pools) ?? rejectionOf(claim, snapshot),
});

/** Gives a function that routes a batch. */
export function batchRouter(
  pools: readonly Pool[],
  list: ClaimList,
  claims: readonly Routed<Claim>[],
): (batch: Batch) => Routed<Batch> {
  const claimsById = new Map(claims.map((routed) => [routed.item.id, routed]));
  const poolNames = nameSome(
    pools.map(({ name }) => name),
    10,
  );

  return (item) => {
    const { namespace, claim: id, owner } = item;
    const pool = pools.find(({ name }) => name === item.pool);
    const refuse = (reason: PoolReason, message: string): Routed<Batch> => ({
      item,
      pool,
      refusal: { reason, message },
    });
    // The nodes of an exclusiveBy pool have the claim label too, but no claim.
    if (id !== undefined && !pool?.exclusiveBy) {
      if (!isClaimOf(id, namespace))
        return refuse(
          'NamespaceNotAllowed',
          `A pod can use only the claims of its own namespace: ${CLAIM_LABEL} must be NAME.${namespace}, not ${id}.`,
        );
      if (!list.known) return { item, pool, refusal: claimsUnreadable(list.cause) };
      const claim = claimsById.get(id);
      return claim
        ? { ...claim, item }
        : refuse('NoClaim', `There is no PoolClaim ${id}; create it, or correct ${CLAIM_LABEL}.`);
    }
    if (!pool) return refuse('UnknownPool', `There is no pool named ${item.pool}. The pools are: ${poolNames}.`);
    if (!admits(pool, namespace))
      return refuse(
        'NamespaceNotAllowed',
        `Pool ${pool.name} is only for the namespaces ${pool.namespaces?.join(', ')}.`,
      );
    if (pool.claims)
      return refuse(
        'NoClaim',
        `Pool ${pool.name} gives its nodes to PoolClaims; create one, and select ${CLAIM_LABEL}: NAME.${namespace}.`,
      );
    if (pool.exclusiveBy && !owner)
      return refuse(
        'NoWorkloadLabel',
        `Pool ${pool.name} keeps workloads apart by the label ${pool.exclusiveBy}; give the pod that label.`,
      );
    return { item, pool };
  };
}
