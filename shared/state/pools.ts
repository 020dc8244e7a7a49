import * as z from 'zod/mini';
import type { KubeClient } from '../kube/client.js';
import { POOL_ANNOTATION, POOLS_LEDGER } from '../names/keys.js';
import { lockFields } from './lock.js';
import { Store } from './store.js';
import { nodeAnnotation } from './stored.js';

/** What we put on, as `taint key:Effect`, `label key` or `tag key`. Only these are ever taken back. */
const applied = z.array(z.string());
const amounts = z.record(z.string(), z.number());

const poolRecord = z.object({
  applied,
  /** Since when it has had no workload and, in an exclusive pool, no change of claim. */
  emptySince: z.optional(z.number()),
});

/** The last node seen, as a picture of the next one. */
const template = z.object({
  launchSource: z.string(),
  allocatable: amounts,
  daemons: amounts,
  labels: z.record(z.string(), z.string()),
});

const groupMemory = z.object({
  applied,
  template: z.optional(template),
  /** The last size that we asked for. A Describe may not show it yet. */
  asked: z.optional(z.object({ desired: z.number(), at: z.number() })),
  booting: z.optional(z.object({ count: z.number(), since: z.number() })),
});

const standing = z.object({
  name: z.string(),
  group: z.optional(z.string()),
  action: z.string(),
  reason: z.string(),
  message: z.string(),
});

const poolsLedger = z.object({
  ...lockFields,
  /** By Auto Scaling group name. */
  groups: z.record(z.string(), groupMemory),
  /** How each pool stood at the last sweep, for `status` and so that nothing is published twice. */
  standing: z.array(standing),
});

export type PoolRecord = z.infer<typeof poolRecord>;
export type Template = z.infer<typeof template>;
export type GroupMemory = z.infer<typeof groupMemory>;
export type PoolsLedger = z.infer<typeof poolsLedger>;

export const poolAnnotation = nodeAnnotation(POOL_ANNOTATION, poolRecord);

export const poolsStore = (kube: KubeClient): Store<PoolsLedger> =>
  new Store(kube, POOLS_LEDGER, poolsLedger, { groups: {}, standing: [] });
