import * as z from 'zod/mini';
import { count } from '../basics/text.js';
import type { KubeClient } from '../kube/client.js';
import { WORKLOAD_KINDS } from '../kube/pod.js';
import type { Group } from '../machines/group.js';
import { REAPER_LEDGER } from '../names/keys.js';
import { lockFields } from './lock.js';
import { Store } from './store.js';

const time = z.optional(z.number());

/** A workload that we have taken a pod from at the time `at`. It had `ready` Ready pods before the first. */
export const movedWorkload = z.object({
  kind: z.enum(WORKLOAD_KINDS),
  namespace: z.string(),
  name: z.string(),
  ready: z.number(),
  at: z.number(),
});

const slot = z.object({
  instanceId: z.string(),
  startedAt: z.number(),
  /** A missing or bad replacement for this slot does not count as a failure of the group. */
  uncounted: z.optional(z.boolean()),
  /** Its machine is terminated with a decrement, so no replacement is due. */
  shrinks: z.optional(z.boolean()),
  /** This is the extra slot. Only release 0.2 reads that, after a rollback. */
  passing: z.optional(z.boolean()),
  /** It serves a roll or `maxAge`, so a repair may overtake it. */
  planned: z.optional(z.boolean()),
  /** A node that an earlier, cancelled surge left over serves as its replacement. */
  usesSurplus: z.optional(z.boolean()),
  /** No machine is launched for this slot, so it stays taken until the pods of these controllers have found nodes. */
  controllers: z.optional(z.array(z.string())),
  /** The slot stays taken until these are back. */
  workloads: z.optional(z.array(movedWorkload)),
  /** When one of them last paused the group. */
  workloadFailedAt: time,
  /** Since when the slot has waited for its replacement. */
  waitingSince: time,
  /** The missing replacement has been counted as a failure. */
  failed: z.optional(z.boolean()),
  replacedAt: time,
});

const failures = z.object({
  inARow: z.number(),
  lastAt: z.number(),
  pauses: z.number(),
  retryAt: time,
  /** What went wrong with the last few, in words. */
  causes: z.optional(z.array(z.string())),
});

/** A machine that we put in Standby. The ledger keeps this too, because the node that has the record can be deleted. */
const standby = z.object({ instanceId: z.string(), askedAt: z.number(), keptUntil: time, nodeLostAt: time });

/** Leaving Standby has made the group `count` larger than anyone asked. That holds only while its size is `size`. */
const surplus = z.object({ count: z.number(), size: z.number(), at: z.number() });

/** The one `heldBy` of a missing node that is part of a normal removal. */
export const WAITS_FOR_SLOT = 'it waits for a slot';

const missingNode = z.object({
  instanceId: z.string(),
  since: z.number(),
  /** We have decided to end it. */
  ending: z.optional(z.boolean()),
  /** Why it stays, though it is past `joinTimeout`. */
  heldBy: z.optional(z.string()),
});

const groupEntry = z.object({
  name: z.string(),
  limit: z.number(),
  slots: z.array(slot),
  standby: z.optional(z.array(standby)),
  /** Our calls to leave Standby that a Describe has yet to show. The node has no record by then. */
  exits: z.optional(z.array(z.object({ instanceId: z.string(), at: z.number() }))),
  /** Instances in service that have no Node. */
  missingNodes: z.optional(z.array(missingNode)),
  /** Ready nodes that the group lacks for other causes than its slots. No slot waits for them. */
  shortfall: z.number(),
  /** How many of those are our doing: we gave up waiting for a replacement, or shrank a group that lacked nodes. */
  unreplaced: z.optional(z.number()),
  /** When removals started in the last hour, if `maxPerHour` is set. */
  starts: z.array(z.number()),
  /** Nodes that join in this span are replacements. `blamed` have been counted as failed. */
  replacing: z.optional(z.object({ from: z.number(), until: z.number(), blamed: z.array(z.string()) })),
  failures: z.optional(failures),
});

/** With no group, it stops everything. */
const pause = z.object({ group: z.optional(z.string()), at: z.number(), reason: z.optional(z.string()) });

/** Our calls for one node fail. The ledger keeps this, because writes to the node may be what fails. */
const setback = z.object({ since: z.number(), lasting: z.boolean() });

const stuckPods = z.object({
  nodeUid: z.string(),
  at: z.number(),
  kind: z.enum(['volume', 'runtime']),
  pods: z.array(z.object({ uid: z.string(), controller: z.optional(z.string()) })),
});

const ledger = z.object({
  ...lockFields,
  /** The ledger is new, so slots that an earlier one held must be found again from the nodes. */
  rebuild: z.optional(z.boolean()),
  /** When an earlier ledger was found to be gone. Kept for as long as a Describe may lag a call that it knew of. */
  lostAt: time,
  /** The node from which the next run goes on reading pods, if the last had no time for all. */
  resumeAt: z.optional(z.string()),
  pauses: z.array(pause),
  /** By Auto Scaling group name, and only for groups with something to remember. */
  groups: z.record(z.string(), groupEntry),
  /** By the same names. */
  surplus: z.optional(z.record(z.string(), surplus)),
  /** When each bad node condition began, by our clock. */
  conditionOnsets: z.optional(z.record(z.string(), z.number())),
  /** The evidence behind each report of stuck pods. It outlives the node, so that the same workloads blame no other. */
  stuckPods: z.optional(z.array(stuckPods)),
  /** By node UID. */
  setbacks: z.optional(z.record(z.string(), setback)),
});

export type Standby = z.infer<typeof standby>;
export type MovedWorkload = z.infer<typeof movedWorkload>;
export type StuckPods = z.infer<typeof stuckPods>;
export type MissingNode = z.infer<typeof missingNode>;
export type Slot = z.infer<typeof slot>;
export type GroupEntry = z.infer<typeof groupEntry>;
export type Pause = z.infer<typeof pause>;
export type Ledger = z.infer<typeof ledger>;

export const BLANK_LEDGER: Ledger = { rebuild: true, pauses: [], groups: {} };

export const ledgerStore = (kube: KubeClient): Store<Ledger> => new Store(kube, REAPER_LEDGER, ledger, BLANK_LEDGER);

export const pauseOf = ({ pauses }: Ledger, group: Pick<Group, 'id' | 'name'>): Pause | undefined =>
  pauses.find((each) => each.group === undefined || each.group === group.name || each.group === group.id);

/** The new pause replaces an earlier pause of the same group. */
export const withPause = (current: Ledger, added: Pause): Ledger => ({
  ...current,
  pauses: [...current.pauses.filter(({ group }) => group !== added.group), added],
});

/** Whether failed replacements have paused the group, or limit it to one node at a time. */
export const isFailing = (entry: GroupEntry): boolean => entry.failures?.retryAt !== undefined;

/** Such as `2 failed replacements in a row (web-7 was marked 3m after it joined; …)`. */
export function describeFailures({ failures }: Pick<GroupEntry, 'failures'>): string {
  const causes = failures?.causes ? ` (${failures.causes.join('; ')})` : '';
  return `${count(failures?.inARow ?? 0, 'failed replacement')} in a row${causes}`;
}

/** A slot whose replacement has failed waits afresh, or the group could pause again before it has had time to launch. */
const withoutFailures = (entry: GroupEntry): GroupEntry => ({
  ...entry,
  failures: undefined,
  unreplaced: undefined,
  slots: entry.slots.map((slot) => (entry.failures && slot.failed ? { ...slot, waitingSince: undefined } : slot)),
});

/** The ledger with the pauses and failures of one group forgotten, or with no group, all of them. */
export function resumed(current: Ledger, group: string | undefined): Ledger {
  const groups = Object.entries(current.groups).map(([id, entry]) => {
    const isMeant = group === undefined || group === id || group === entry.name;
    return [id, isMeant ? withoutFailures(entry) : entry];
  });
  const pauses = current.pauses.filter((each) => group !== undefined && each.group !== group);
  return { ...current, pauses, groups: Object.fromEntries(groups) };
}
