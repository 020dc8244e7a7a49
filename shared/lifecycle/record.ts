import * as z from 'zod/mini';
import type { Taint } from '../kube/node.js';
import { NODE_ACTIONS } from '../names/events.js';
import { GATE_ANSWERS, GATE_POINTS } from '../names/gates.js';
import { BAD_TAINT, REMOVAL_ANNOTATION } from '../names/keys.js';
import { MODES } from '../names/modes.js';
import { REMEDIES } from '../names/remedies.js';
import { movedWorkload } from '../state/ledger.js';
import { type Format, nodeAnnotation } from '../state/stored.js';

const time = z.optional(z.number());
const flag = z.optional(z.boolean());

const refusal = z.object({ uid: z.string(), pod: z.string(), cause: z.string() });

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.optional(z.string()),
  message: z.optional(z.string()),
  changedAt: z.optional(z.string()),
});

/** The pods of one controller that come back to the node, by UID: those that were here first, and their successors. */
const returning = z.object({ controller: z.string(), first: z.array(z.string()), second: z.array(z.string()) });

const reboot = z.object({
  askedAt: z.number(),
  /** As they were before the reboot. */
  bootId: z.optional(z.string()),
  accelerators: z.optional(z.record(z.string(), z.string())),
  /** When the node was first Ready with its new boot id. */
  readyAt: time,
});

const askedGate = z.object({
  name: z.string(),
  at: z.enum(GATE_POINTS),
  askedAt: z.number(),
  /** The question has reached the bus. */
  announced: flag,
  /** The latest answer that came on the bus. The answer itself is in the node's label. */
  answer: z.optional(z.object({ time: z.number(), state: z.enum(GATE_ANSWERS), message: z.optional(z.string()) })),
  passedAt: time,
});

const status = z.object({
  action: z.enum(NODE_ACTIONS),
  reason: z.string(),
  message: z.string(),
  gate: z.optional(z.string()),
  suggestions: z.optional(z.array(z.object({ purpose: z.string(), argv: z.array(z.string()) }))),
});

const removalRecord = z.object({
  group: z.optional(z.string()),
  mode: z.optional(z.enum(MODES)),
  remedy: z.optional(z.enum(REMEDIES)),
  /** `removal.remedy` as it was when a reboot or a quarantine began. */
  defaultRemedy: z.optional(z.enum(REMEDIES)),
  /** When a mark was first seen. */
  markedAt: time,
  /** The node's bad conditions, as they were when they began to count. */
  conditions: z.optional(z.array(condition)),
  /** The only mark was the idle taint. */
  idle: flag,
  /** Nothing but a roll or `maxAge` asks for the removal. */
  planned: z.optional(z.enum(['roll', 'maxAge'])),
  /** The taint that we put on for a report. */
  taint: z.optional(
    z.object({ value: z.string(), timeAdded: z.string(), effect: z.optional(z.literal('PreferNoSchedule')) }),
  ),
  /** Since when the node is known to be cordoned, and whether by us. */
  cordon: z.optional(z.object({ at: z.number(), ours: z.boolean() })),
  /** We took the node out of external load balancers. */
  excluded: flag,
  /** Since when the node is out of load balancers, whoever took it out. */
  excludedAt: time,
  /** The annotations that we put on to keep other tools off the node. */
  shields: z.optional(z.array(z.string())),
  /** When the node got its slot. */
  startedAt: time,
  drainingSince: time,
  refusals: z.optional(z.array(refusal)),
  returning: z.optional(z.array(returning)),
  /** The workloads that are not back yet. */
  moved: z.optional(z.array(movedWorkload)),
  /** The pods, by UID, for which we have restarted a Deployment, and the generation that it had before. */
  restarts: z.optional(z.array(z.object({ pod: z.string(), generation: z.number() }))),
  /** Since when nothing but a workload has held the node. */
  awaitsWorkloadSince: time,
  podsEvicted: z.optional(z.number()),
  /** An upper bound on the volumes that stay mounted after the drain, such as DaemonSets'. */
  volumesStaying: z.optional(z.number()),
  gates: z.optional(z.array(askedGate)),
  /** The time spent at gates in slots that the node has given back since. */
  earlierGateTime: z.optional(z.number()),
  /** The gates whose podSelector has selected a pod here. They are asked even when that pod has gone. */
  selectedGates: z.optional(z.array(z.string())),
  emptiedAt: time,
  standbyAskedAt: time,
  reboot: z.optional(reboot),
  quarantinedAt: time,
  terminateAskedAt: time,
  decrementTried: flag,
  /** The call that was answered had no decrement, but an earlier one had. */
  decrementInDoubt: flag,
  terminatedAt: time,
  hookSeenAt: time,
  hookCompletedAt: time,
  /** The decision last published. */
  status: z.optional(status),
});

/** What the reaper has seen of one node and done to it. Only this folder uses the whole of it. */
export type StoredRecord = z.infer<typeof removalRecord>;
/** The part that others may read. For the rest they ask life.ts, and they change it through lifecycle.ts. */
export type RemovalRecord = Readonly<
  Pick<
    StoredRecord,
    | 'group'
    | 'mode'
    | 'remedy'
    | 'defaultRemedy'
    | 'excludedAt'
    | 'emptiedAt'
    | 'returning'
    | 'podsEvicted'
    | 'volumesStaying'
    | 'markedAt'
    | 'conditions'
    | 'idle'
    | 'planned'
    | 'taint'
    | 'cordon'
    | 'drainingSince'
    | 'refusals'
    | 'moved'
    | 'restarts'
    | 'awaitsWorkloadSince'
    | 'gates'
    | 'earlierGateTime'
    | 'selectedGates'
    | 'status'
  >
>;
export type EvictionRefusal = z.infer<typeof refusal>;

export type AskedGate = z.infer<typeof askedGate>;

export type Returning = z.infer<typeof returning>;

/** The first release would terminate a node that is to be rotated, rebooted or kept. Format 2 makes it hold the node. */
function formatOf({ mode, remedy = 'replace', status }: StoredRecord): Format {
  const hasNewAction = status?.action === 'reboot' || status?.action === 'quarantine';
  return mode === 'rotate' || remedy !== 'replace' || hasNewAction ? 2 : 1;
}

export const removalAnnotation = nodeAnnotation(REMOVAL_ANNOTATION, removalRecord, formatOf);

/** Stands for a node with no annotation. */
export const NO_RECORD: RemovalRecord = {};

/** A taint that someone has overwritten, or taken off and put on again, is theirs. */
export const isOwnTaint = (taint: Taint, record: RemovalRecord | undefined): boolean =>
  taint.key === BAD_TAINT &&
  record?.taint !== undefined &&
  taint.effect === (record.taint.effect ?? 'NoSchedule') &&
  taint.value === record.taint.value &&
  taint.timeAdded === record.taint.timeAdded;
