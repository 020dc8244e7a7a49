import * as z from 'zod/mini';
import { fitsPattern } from '../basics/text.js';
import type { KubeClient } from '../kube/client.js';
import { CONTROLS } from '../names/keys.js';
import type { Ledger, Pause } from './ledger.js';
import { Store } from './store.js';
import { storedTime } from './stored.js';

const mute = z.object({ source: z.string(), at: z.number(), until: storedTime, reason: z.optional(z.string()) });

/** The pause itself is in the ledger, where the first release sees it. `group` and `at` say which one it is. */
const pauseEnd = z.object({ group: z.optional(z.string()), at: z.number(), until: storedTime });

/** A group or a zone in which the outage guard has tripped. */
const outage = z.object({
  kind: z.enum(['group', 'zone']),
  name: z.string(),
  since: z.number(),
  /** Since when too few nodes have been suspect. */
  calmSince: z.optional(z.number()),
  /** A person lifted it. It is kept while the removals before that could trip it again. */
  resumedAt: z.optional(z.number()),
});

const controls = z.object({
  mutes: z.array(mute),
  pauseEnds: z.array(pauseEnd),
  outages: z.array(outage),
  /** The pauses and outages that the chat has heard of, so that it hears of each once, and of its end. */
  announced: z.array(z.object({ thread: z.string(), ending: z.string() })),
});

export type Mute = z.infer<typeof mute>;
export type Outage = z.infer<typeof outage>;
/** What holds the reaper back for a while. It is apart from the ledger, whose unknown fields the first release drops. */
export type Controls = z.infer<typeof controls>;

export const BLANK_CONTROLS: Controls = { mutes: [], pauseEnds: [], outages: [], announced: [] };

export const controlsStore = (kube: KubeClient): Store<Controls> => new Store(kube, CONTROLS, controls, BLANK_CONTROLS);

/** A pattern also fits the sources below it, so `prometheus/DiskFull` fits that alert on every node. */
export const fitsSource = (pattern: string, source: string): boolean =>
  fitsPattern(pattern, source) || fitsPattern(`${pattern}/*`, source);

export const activeMutes = ({ mutes }: Controls, now: number): Mute[] => mutes.filter(({ until }) => now < until);

export const activeOutages = ({ outages }: Pick<Controls, 'outages'>): Outage[] =>
  outages.filter(({ resumedAt }) => resumedAt === undefined);

/** The outage that holds a machine of this group and zone. */
export const outageAt = (
  known: Pick<Controls, 'outages'>,
  group: string,
  zone: string | undefined,
): Outage | undefined => activeOutages(known).find(({ kind, name }) => name === (kind === 'group' ? group : zone));

const isSamePause = (a: Pause, b: Pause): boolean => a.group === b.group && a.at === b.at;

/** Undefined for a pause that lasts until someone ends it. */
export const endOfPause = ({ pauseEnds }: Controls, pause: Pause): number | undefined =>
  pauseEnds.find((end) => isSamePause(end, pause))?.until;

/** Store this before the pause, so that no failure in between leaves a pause without its end. */
export const withPauseEnd = (current: Controls, { group, at }: Pause, until: number): Controls => ({
  ...current,
  pauseEnds: [...current.pauseEnds.filter((end) => !isSamePause(end, { group, at })), { group, at, until }],
});

export const withoutEndedPauses = (ledger: Ledger, current: Controls, now: number): Ledger => ({
  ...ledger,
  pauses: ledger.pauses.filter((pause) => now < (endOfPause(current, pause) ?? Number.POSITIVE_INFINITY)),
});

/** `ledger` is the stored one: an end is kept until its pause has gone from there. */
export const withoutExpired = (current: Controls, ledger: Ledger, now: number): Controls => ({
  ...current,
  mutes: activeMutes(current, now),
  pauseEnds: current.pauseEnds.filter(
    (end) => now < end.until || ledger.pauses.some((pause) => isSamePause(end, pause)),
  ),
});
