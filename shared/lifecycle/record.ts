import * as z from 'zod/mini';
import { sameData } from '../basics/collections.js';
import type { NodeEdit, NodeView, Taint } from '../kube/node.js';
import {
  BAD_TAINT,
  LOAD_BALANCER_EXCLUSION_LABEL,
  NOTE_ANNOTATION,
  REMOVAL_ANNOTATION,
  STATUS_ANNOTATION,
} from '../names/keys.js';
import { MODES } from '../names/modes.js';
import { nodeAnnotation } from '../state/stored.js';

const time = z.optional(z.number());
const flag = z.optional(z.boolean());

const refusal = z.object({ uid: z.string(), pod: z.string(), cause: z.string() });

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.optional(z.string()),
  changedAt: z.optional(z.string()),
});

const removalRecord = z.object({
  group: z.optional(z.string()),
  mode: z.optional(z.enum(MODES)),
  /** When a mark was first seen. */
  markedAt: time,
  /** The node's bad conditions, as they were when they began to count. */
  conditions: z.optional(z.array(condition)),
  /** The only mark was the idle taint. */
  idle: flag,
  /** The taint that we put on for a report. */
  taint: z.optional(z.object({ value: z.string(), timeAdded: z.string() })),
  /** Since when the node is known to be cordoned, and whether by us. */
  cordon: z.optional(z.object({ at: z.number(), ours: z.boolean() })),
  /** We took it out of external load balancers. */
  excluded: flag,
  /** When it got its slot. */
  startedAt: time,
  drainingSince: time,
  refusals: z.optional(z.array(refusal)),
  standbyAskedAt: time,
  terminateAskedAt: time,
  decrementTried: flag,
  terminatedAt: time,
  hookSeenAt: time,
  hookCompletedAt: time,
  /** The decision last published. */
  status: z.optional(
    z.object({
      action: z.enum(['terminate', 'drain', 'surge', 'wait', 'hold', 'skip', 'mark', 'release']),
      reason: z.string(),
      message: z.string(),
    }),
  ),
});

/** What the reaper has seen of one node and done to it. Only this folder uses the whole of it. */
export type StoredRecord = z.infer<typeof removalRecord>;
/** The part that others may read. For the rest they ask life.ts, and they change it through lifecycle.ts. */
export type RemovalRecord = Readonly<
  Pick<
    StoredRecord,
    'group' | 'mode' | 'markedAt' | 'conditions' | 'idle' | 'taint' | 'cordon' | 'drainingSince' | 'refusals' | 'status'
  >
>;
export type EvictionRefusal = z.infer<typeof refusal>;

export const removalAnnotation = nodeAnnotation(REMOVAL_ANNOTATION, removalRecord);

/** Stands for a node with no annotation. */
export const NO_RECORD: RemovalRecord = {};

/** A taint that someone has overwritten, or taken off and put on again, is theirs. */
export const isOwnTaint = (taint: Taint, record: RemovalRecord | undefined): boolean =>
  taint.key === BAD_TAINT &&
  taint.effect === 'NoSchedule' &&
  record?.taint !== undefined &&
  taint.value === record.taint.value &&
  taint.timeAdded === record.taint.timeAdded;

/**
 * The edit that takes a node from one record to the next. The record and the taint, cordon and label that it
 * claims travel in one patch, so no crash can part them.
 */
export function removalEdit(
  node: NodeView,
  before: StoredRecord | undefined,
  after: StoredRecord | undefined,
): NodeEdit {
  const edit: NodeEdit = {};
  const status = after?.status && `${after.status.reason}: ${after.status.message}`;
  if (!sameData(before, after))
    edit.annotations = { ...removalAnnotation.write(node, after), [STATUS_ANNOTATION]: status ?? null };
  if (before && !after && NOTE_ANNOTATION in node.annotations)
    edit.annotations = { ...edit.annotations, [NOTE_ANNOTATION]: null };

  if (!sameData(before?.taint, after?.taint)) {
    const others = node.taints.filter((taint) => !isOwnTaint(taint, before));
    edit.taints = after?.taint ? [...others, { key: BAD_TAINT, effect: 'NoSchedule', ...after.taint }] : others;
  }

  if (after?.cordon?.ours && !sameData(before?.cordon, after.cordon)) edit.cordoned = true;
  if (before?.cordon?.ours && !after?.cordon) edit.cordoned = false;

  if (Boolean(before?.excluded) !== Boolean(after?.excluded)) {
    edit.labels = { [LOAD_BALANCER_EXCLUSION_LABEL]: after?.excluded ? 'true' : null };
  }
  return edit;
}
