import { nameSome } from '../basics/text.js';
import { formatDuration, parseDuration } from '../basics/time.js';
import type { Pool } from '../config/schema.js';
import { MAX_LABEL_VALUE } from '../kube/names.js';
import { admits } from '../pods/asking.js';
import type { Claim, ClaimSpec } from './claim.js';
import { RESERVED_LABEL } from './definition.js';

export interface ClaimRefusal {
  reason:
    | 'InvalidClaim'
    | 'NameTooLong'
    | 'UnknownPool'
    | 'NamespaceNotAllowed'
    | 'OverLimit'
    | 'LabelNotAllowed'
    | 'TagNotAllowed';
  message: string;
}

export const maxOf = ({ max, count }: ClaimSpec): number => max ?? count;

function poolRefusal(namespace: string, spec: ClaimSpec, pool: Pool): ClaimRefusal | undefined {
  const {
    maxPerClaim = Number.POSITIVE_INFINITY,
    maxPerNamespace = Number.POSITIVE_INFINITY,
    maxIdleTimeout = Number.POSITIVE_INFINITY,
    tagKeys = [],
  } = pool.claims ?? {};
  const mostAtStart = Math.min(maxPerNamespace, pool.onDemand?.max ?? 0);
  const label = Object.keys(spec.labels).find(
    (key) => new RegExp(RESERVED_LABEL).test(key) || Object.hasOwn(pool.labels, key),
  );
  const tag = Object.keys(spec.tags).find((key) => !tagKeys.includes(key));
  const checks: [broken: unknown, reason: ClaimRefusal['reason'], message: string][] = [
    [!admits(pool, namespace), 'NamespaceNotAllowed', `Pool ${pool.name} is not for the namespace ${namespace}.`],
    [
      maxOf(spec) > maxPerClaim,
      'OverLimit',
      `Pool ${pool.name} allows ${maxPerClaim} nodes for a claim; lower count and max.`,
    ],
    [
      spec.count > mostAtStart,
      'OverLimit',
      `Pool ${pool.name} has at most ${mostAtStart} nodes for a namespace; lower count.`,
    ],
    [
      parseDuration(spec.idleTimeout ?? '0') > maxIdleTimeout,
      'OverLimit',
      `Pool ${pool.name} keeps an empty node for at most ${formatDuration(maxIdleTimeout)}; lower idleTimeout.`,
    ],
    [label, 'LabelNotAllowed', `The label ${label} is reserved, or pool ${pool.name} sets it; remove it.`],
    [
      tag !== undefined,
      'TagNotAllowed',
      `Pool ${pool.name} does not allow the tag ${tag}. It allows: ${nameSome(tagKeys, 10) || 'none'}.`,
    ],
  ];
  const [, reason, message = ''] = checks.find(([broken]) => broken) ?? [];
  return reason && { reason, message };
}

/** Why the configuration rules a claim out, if it does. Checked on every sweep, since the pools can change. */
export function claimRefusal(
  { id, namespace, spec, malformedAt }: Claim,
  pools: readonly Pool[],
): ClaimRefusal | undefined {
  if (!spec) return { reason: 'InvalidClaim', message: `${malformedAt} is not valid.` };
  if (Math.max(spec.count, spec.min) > maxOf(spec))
    return { reason: 'InvalidClaim', message: 'spec.count and spec.min must not be above spec.max.' };
  if (id.length > MAX_LABEL_VALUE)
    return {
      reason: 'NameTooLong',
      message: `"${id}" becomes a label, so it may have ${MAX_LABEL_VALUE} characters; shorten the claim's name.`,
    };
  const claimable = pools.filter(({ claims }) => claims);
  const pool = claimable.find(({ name }) => name === spec.pool);
  if (pool) return poolRefusal(namespace, spec, pool);
  const names = claimable.filter((each) => admits(each, namespace)).map(({ name }) => name);
  return {
    reason: 'UnknownPool',
    message: `No pool named ${spec.pool} takes claims. These do: ${nameSome(names, 10) || 'none'}.`,
  };
}
