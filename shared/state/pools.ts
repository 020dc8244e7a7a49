import * as z from 'zod/mini';
import type { KubeClient } from '../kube/client.js';
import { POOL_ANNOTATION, POOLS_LEDGER } from '../names/keys.js';
import { lockFields } from './lock.js';
import { Store } from './store.js';
import { nodeAnnotation } from './stored.js';

/** What we put on, as `taint key:Effect`, `label key` or `tag key`. Only these are ever taken back. */
const applied = z.array(z.string());
const amounts = z.record(z.string(), z.number());
const strings = z.record(z.string(), z.string());
const time = z.optional(z.number());

const poolRecord = z.object({
  applied,
  /** Since when no pod has kept the node. */
  emptySince: time,
  /** When the write was sent that made the node `unclaimed`. */
  quietSince: time,
  /** The idle timeout of the claim that freed the node, if that is shorter than the pool's. */
  idleTimeout: z.optional(z.number()),
  /** The keys of the labels that came with the node's owner. */
  workloadLabels: z.optional(z.array(z.string())),
  /** A pod has run on the node since the node was claimed. */
  used: z.optional(z.boolean()),
  /** The keys of the claim's tags that the instance may have. Written before EC2 is called. */
  tagKeys: z.optional(z.array(z.string())),
  /** The claim's tags on the instance. Written once EC2 has answered. */
  tags: z.optional(strings),
});

/** The last node seen, as a picture of the next one. */
const template = z.object({
  launchSource: z.string(),
  allocatable: amounts,
  daemons: amounts,
  labels: strings,
  /** Some labels were left out to keep the ledger small. */
  trimmed: z.optional(z.boolean()),
  /** When that node joined, and when it was last seen. */
  joinedAt: time,
  seenAt: time,
  /** How many nodes in a row have turned out too small for a waiting pod. */
  misfits: z.optional(z.number()),
});

const groupMemory = z.object({
  applied,
  template: z.optional(template),
  /** The last size that we asked for, from before the call until a Describe shows it. The reaper reads this too. */
  asked: z.optional(z.object({ desired: z.number(), at: z.number() })),
  /** When we last asked for a size, shown or not. */
  resizedAt: time,
  /** When we found the ledger gone, and with it any `asked`. */
  lostAt: time,
  /** By instance id: since when a Describe has shown it in Standby, though its node has no removal. */
  unmarkedInStandby: z.optional(z.record(z.string(), z.number())),
  booting: z.optional(z.object({ count: z.number(), since: z.number() })),
  /** When the group last failed to grow. */
  failedAt: time,
  /** By name: nodes that could not be written to. */
  refusing: z.optional(z.record(z.string(), z.object({ times: z.number(), at: z.number() }))),
});

/** Something that did not work as planned, and is tried again less and less often. */
const backoff = z.object({
  times: z.number(),
  at: z.number(),
  retryAt: time,
  /** Since when pods have stayed unschedulable beside a node that they should fit. */
  besideSince: time,
});

const poolMemory = z.object({
  /** Backoffs, by the scheduling hash of waiting pods or by the id of a claim. */
  setbacks: z.record(z.string(), backoff),
  /** Claims that are being given their first nodes. After a crash they get the rest. */
  starting: z.array(z.string()),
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
  /** By pool name. */
  pools: z.optional(z.record(z.string(), poolMemory)),
  /** By UID and generation: claims whose labels or tags were rejected. */
  rejections: z.optional(z.record(z.string(), z.object({ times: z.number(), retryAt: z.number(), cause: z.string() }))),
  /** Where the pod rules go on, if the last pass ran out of time. */
  ruleCursor: z.optional(z.object({ scan: z.string(), token: z.optional(z.string()) })),
  /** How each pool stood at the last sweep, for `status` and so that nothing is published twice. */
  standing: z.array(standing),
});

export type PoolRecord = z.infer<typeof poolRecord>;
export type Template = z.infer<typeof template>;
export type GroupMemory = z.infer<typeof groupMemory>;
export type Backoff = z.infer<typeof backoff>;
export type PoolMemory = z.infer<typeof poolMemory>;
export type Backoffs = PoolMemory['setbacks'];
export type PoolsLedger = z.infer<typeof poolsLedger>;

export const poolAnnotation = nodeAnnotation(POOL_ANNOTATION, poolRecord);

export const BLANK_POOLS: PoolsLedger = { groups: {}, standing: [] };

export const poolsStore = (kube: KubeClient): Store<PoolsLedger> =>
  new Store(kube, POOLS_LEDGER, poolsLedger, BLANK_POOLS);
