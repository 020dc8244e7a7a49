import { DAY, HOUR, MINUTE, wholeSecond } from '../../../shared/basics/time.js';
import { isGoing } from '../../../shared/lifecycle/life.js';
import { JOIN_TIMEOUT } from '../../../shared/machines/group.js';
import type { GroupEntry } from '../../../shared/state/ledger.js';
import type { OwnCase } from './case.js';

const FAILURES_TO_PAUSE = 2;
const FIRST_RETRY_DELAY = 15 * MINUTE;
const LONGEST_RETRY_DELAY = 4 * HOUR;
/** A group that has had no failure for this long starts afresh. */
const MEMORY = DAY;

type Failures = GroupEntry['failures'];

const looksBad = ({ marks, reports, urgent }: OwnCase): boolean => !urgent && (marks.length > 0 || reports.length > 0);

const goodNodeJoined = (members: readonly OwnCase[], after: number, before: number): boolean =>
  members.some(
    (member) =>
      member.node.createdAt > after && member.node.createdAt < before && member.node.ready && !looksBad(member),
  );

/** Counts the failure of a replacement that began at `beganAt`. A good one in between breaks the row. */
export function withFailure(known: Failures, members: readonly OwnCase[], beganAt: number, now: number): Failures {
  const earlier = known && !goodNodeJoined(members, known.lastAt, beganAt) ? known : undefined;
  const failures = { pauses: 0, ...earlier, inARow: (earlier?.inARow ?? 0) + 1, lastAt: now };
  if (failures.inARow < FAILURES_TO_PAUSE || now < (failures.retryAt ?? 0)) return failures;
  const delay = Math.min(FIRST_RETRY_DELAY * 2 ** failures.pauses, LONGEST_RETRY_DELAY);
  return { ...failures, pauses: failures.pauses + 1, retryAt: now + delay };
}

/** Counts replacements that turned bad soon after joining, and forgets failures once one has stayed good. */
export function judgeReplacements(entry: GroupEntry, members: readonly OwnCase[], now: number): GroupEntry {
  let { failures, replacing } = entry;
  if (failures && (now - failures.lastAt > MEMORY || goodNodeJoined(members, failures.lastAt, now - JOIN_TIMEOUT)))
    failures = undefined;

  const counted = entry.slots.filter((slot) => !slot.uncounted && (slot.waitingSince ?? slot.replacedAt) !== undefined);
  if (counted.length > 0) {
    const from = replacing?.from ?? Math.min(...counted.map((slot) => slot.startedAt));
    replacing = { from, until: 0, blamed: [], ...replacing };
    replacing.until = Math.max(
      replacing.until,
      ...counted.map((slot) => slot.replacedAt ?? (slot.waitingSince ?? now) + JOIN_TIMEOUT),
    );
  }
  if (!replacing || now > replacing.until + JOIN_TIMEOUT) return { ...entry, failures, replacing: undefined };

  const { from, until } = replacing;
  const turnedBad = members.filter((member) => {
    const { createdAt } = member.node;
    const badSince = member.record.markedAt ?? now;
    return (
      createdAt >= wholeSecond(from) &&
      createdAt <= until &&
      badSince > from &&
      badSince - createdAt < JOIN_TIMEOUT &&
      looksBad(member) &&
      !isGoing(member)
    );
  });
  for (const { node } of turnedBad) {
    if (!replacing.blamed.includes(node.uid)) failures = withFailure(failures, members, node.createdAt, now);
  }
  return { ...entry, failures, replacing: { from, until, blamed: turnedBad.map(({ node }) => node.uid) } };
}
