import { count } from '../../../shared/basics/text.js';
import { HOUR, timestamp } from '../../../shared/basics/time.js';
import type { Advice } from '../../../shared/names/commands.js';
import { advise, suggestMedic } from '../../../shared/names/commands.js';
import { replacesFirst } from '../../../shared/names/modes.js';
import { describeFailures, isFailing } from '../../../shared/state/ledger.js';
import type { TurnFacts } from './guard.js';

export function replacementsFailing({
  state: { group },
  candidate,
  entry,
  config,
  now,
}: TurnFacts): Advice | undefined {
  const retryAt = entry.failures?.retryAt;
  // An idle node gets no replacement.
  if (candidate.next.idle || retryAt === undefined || now >= retryAt) return undefined;
  const message = `Group ${group.name} is paused after ${describeFailures(entry)}. One node is retried at ${timestamp(retryAt)}.`;
  return advise(message, suggestMedic(config, 'Fix the group, then', 'resume', group.name));
}

export function groupUnread({ state: { group } }: TurnFacts): string | undefined {
  return group.readError && `Group ${group.name} could not be read (${group.readError}); the next sweep tries again.`;
}

export function groupBusy({ state: { group } }: TurnFacts): string | undefined {
  return group.busyWith && `Group ${group.name} ${group.busyWith}; removals start when that ends.`;
}

export function retryingOneNode({
  state: { group },
  candidate,
  entry,
  config,
  groupHasRoom,
}: TurnFacts): Advice | undefined {
  if (!isFailing(entry) || candidate.next.idle || groupHasRoom(1)) return undefined;
  const message = `Group ${group.name} retries one node at a time after failed replacements.`;
  return advise(message, suggestMedic(config, 'To lift that', 'resume', group.name));
}

/** Retries must not empty a group that cannot launch. A node that is not Ready, or is replaced first, costs it nothing more. */
export function tooManyUnreplaced({
  state: { group, node },
  candidate,
  entry,
  slot,
  config,
}: TurnFacts): Advice | undefined {
  const { unreplaced = 0, slots, limit } = entry;
  const lowersCapacity = node.ready && !candidate.next.idle && !replacesFirst(candidate.mode);
  if (unreplaced === 0 || !lowersCapacity || unreplaced + slots.filter((each) => each !== slot).length <= limit)
    return undefined;
  const message = `Group ${group.name} still lacks ${count(unreplaced, 'node')} that we removed. No further Ready node goes until a replacement has joined; see the group's scaling activities.`;
  return advise(message, suggestMedic(config, 'To go on without them', 'resume', group.name));
}

export function maxInFlight({ state: { group }, entry: { limit }, groupHasRoom }: TurnFacts): string | undefined {
  if (groupHasRoom(limit)) return undefined;
  return `Group ${group.name} is at its limit of ${count(limit, 'removal')} at a time. A slot frees when a replacement is Ready; or raise removal.maxInFlight.`;
}

export function maxInFlightTotal({ clusterHasRoom, clusterLimit }: TurnFacts): string | undefined {
  if (clusterHasRoom) return undefined;
  return `The cluster is at its limit of ${count(clusterLimit, 'removal')} at a time. A slot frees when a replacement is Ready; or raise removal.maxInFlightTotal.`;
}

export function maxPerHour({ state: { group, policy }, entry: { starts }, slot }: TurnFacts): string | undefined {
  if (slot || policy.maxPerHour === undefined || starts.length < policy.maxPerHour) return undefined;
  const next = timestamp(Math.min(...starts) + HOUR);
  return `Group ${group.name} has started its ${count(policy.maxPerHour, 'removal')} for this hour; the next may start at ${next}, or raise removal.maxPerHour.`;
}
