import { nameSome, plain } from '../../../shared/basics/text.js';
import { DAY, formatDuration, HOUR, MINUTE, wholeSecond } from '../../../shared/basics/time.js';
import { isGoing } from '../../../shared/lifecycle/life.js';
import type { GroupEntry, Slot } from '../../../shared/state/ledger.js';
import type { OwnNode } from '../model/node-state.js';
import { foreignMarks, unplannedReports } from '../model/node-state.js';
import { describeReports } from '../signals/report-status.js';

const FAILURES_TO_PAUSE = 2;
const FIRST_RETRY_DELAY = 15 * MINUTE;
const LONGEST_RETRY_DELAY = 4 * HOUR;
/** A group that has had no failure for this long starts afresh. */
const MEMORY = DAY;
/** A replacement that turns bad this soon after joining has failed. */
export const PROBATION = 15 * MINUTE;
const MOST_CAUSES = 3;

type Failures = GroupEntry['failures'];

const looksBad = (state: OwnNode): boolean =>
  !state.urgent && foreignMarks(state).length + unplannedReports(state).length > 0;

const goodNodeJoined = (members: readonly OwnNode[], after: number, before: number): boolean =>
  members.some(
    (member) =>
      member.node.createdAt > after && member.node.createdAt < before && member.node.ready && !looksBad(member),
  );

export interface Failure {
  beganAt: number;
  cause: string;
}

/** The failure of a slot that has waited too long for its replacement. */
export function neverJoined({ instanceId, startedAt, waitingSince }: Slot, members: readonly OwnNode[]): Failure {
  const unready = members.filter(({ node }) => !node.ready && node.createdAt >= wholeSecond(startedAt));
  const cause =
    unready.length > 0
      ? `${nameSome(
          unready.map(({ node }) => node.name),
          2,
        )} joined but did not turn Ready`
      : `no node joined in place of ${instanceId}`;
  return { beganAt: waitingSince ?? startedAt, cause };
}

function turnedBadSoon(member: OwnNode, now: number): Failure {
  const { node, stored, reports } = member;
  const when = `${formatDuration((stored.markedAt ?? now) - node.createdAt)} after it joined`;
  const cause =
    foreignMarks(member).length > 0
      ? `${node.name} was marked ${when}`
      : `${node.name} was reported ${when}, for ${describeReports(reports.slice(0, 1))}`;
  return { beganAt: node.createdAt, cause };
}

/** Pauses the group, for twice as long each time, unless it is paused already. */
function withRetryDelay(failures: NonNullable<Failures>, now: number): Failures {
  if (now < (failures.retryAt ?? 0)) return failures;
  const delay = Math.min(FIRST_RETRY_DELAY * 2 ** failures.pauses, LONGEST_RETRY_DELAY);
  return { ...failures, pauses: failures.pauses + 1, retryAt: now + delay };
}

/** Counts a failed replacement. A good replacement since the last failure resets the count. */
export function withFailure(known: Failures, members: readonly OwnNode[], failure: Failure, now: number): Failures {
  const { beganAt, cause } = failure;
  const earlier = known && !goodNodeJoined(members, known.lastAt, beganAt) ? known : undefined;
  const causes = [...(earlier?.causes ?? []), plain(cause, 160)].slice(-MOST_CAUSES);
  const failures = { pauses: 0, ...earlier, inARow: (earlier?.inARow ?? 0) + 1, lastAt: now, causes };
  return failures.inARow < FAILURES_TO_PAUSE ? failures : withRetryDelay(failures, now);
}

/**
 * Pauses the group without counting a further failure. That is for a replacement that was counted and is still missing
 * a `joinTimeout` later, and for a workload that has not come back.
 */
export function withLastingFailure(known: Failures, { cause }: Failure, now: number): Failures {
  const causes = [...new Set([...(known?.causes ?? []), plain(cause, 160)])].slice(-MOST_CAUSES);
  return withRetryDelay({ inARow: 1, pauses: 0, ...known, causes, lastAt: now }, now);
}

/** Counts replacements that turned bad soon after joining, and forgets failures once one has stayed good. */
export function updateFailures(
  entry: GroupEntry,
  members: readonly OwnNode[],
  joinTimeout: number,
  now: number,
): GroupEntry {
  let { failures, replacing } = entry;
  if (
    failures &&
    ((now - failures.lastAt > MEMORY && !entry.unreplaced) || goodNodeJoined(members, failures.lastAt, now - PROBATION))
  )
    failures = undefined;

  const counted = entry.slots.filter((slot) => !slot.uncounted && (slot.waitingSince ?? slot.replacedAt) !== undefined);
  if (counted.length > 0) {
    const from = replacing?.from ?? Math.min(...counted.map((slot) => slot.startedAt));
    replacing = { from, until: 0, blamed: [], ...replacing };
    replacing.until = Math.max(
      replacing.until,
      ...counted.map((slot) => slot.replacedAt ?? (slot.waitingSince ?? now) + joinTimeout),
    );
  }
  if (!replacing || now > replacing.until + PROBATION) return { ...entry, failures, replacing: undefined };

  const { from, until } = replacing;
  const turnedBad = members.filter((member) => {
    const { createdAt } = member.node;
    const badSince = member.stored.markedAt ?? now;
    return (
      createdAt >= wholeSecond(from) &&
      createdAt <= until &&
      badSince > from &&
      badSince - createdAt < PROBATION &&
      looksBad(member) &&
      !isGoing(member)
    );
  });
  for (const member of turnedBad) {
    if (!replacing.blamed.includes(member.node.uid))
      failures = withFailure(failures, members, turnedBadSoon(member, now), now);
  }
  return { ...entry, failures, replacing: { from, until, blamed: turnedBad.map(({ node }) => node.uid) } };
}
