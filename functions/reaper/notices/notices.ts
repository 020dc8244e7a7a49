// What the chat is told.
import type { Notice } from '../../../shared/aws/chat.js';
import { count } from '../../../shared/basics/text.js';
import { formatDuration, timestamp } from '../../../shared/basics/time.js';
import { medicCommand } from '../../../shared/names/commands.js';
import type { ClusterConfig } from '../../../shared/run/runtime.js';
import { activeOutages, type Controls, endOfPause, type Outage } from '../../../shared/state/controls.js';
import type { Cause, HistoryEntry } from '../../../shared/state/history.js';
import { describeFailures, type GroupEntry, isFailing, type Ledger, type Pause } from '../../../shared/state/ledger.js';
import { inert, quoted } from './chat-text.js';

/** A pause or an outage, which is told once when it begins and once when it ends. */
export interface Situation extends Notice {
  ending: string;
}

const describeCause = ({ source, reason, message }: Cause): string =>
  `Cause: ${quoted(reason)} from ${quoted(source)}${message ? `: ${quoted(message)}` : ''}`;

export function noticeOfEntry(entry: HistoryEntry): Notice {
  const { node, instanceId, group, outcome, mode, causes, note, markedAt, endedAt, podsEvicted } = entry;
  const what = outcome === 'cancelled' ? `the removal of ${node} was cancelled` : `${node} was ${outcome}`;
  const where = `${quoted(node)} (${instanceId})${group ? ` in group ${quoted(group)}` : ''}`;
  return {
    thread: entry.thread ?? entry.id,
    title: what,
    lines: [
      `${where} had been marked for ${formatDuration(endedAt - markedAt)}${mode ? `, in mode ${mode}` : ''}. ${count(podsEvicted, 'pod')} evicted.`,
      ...causes.map(describeCause),
      ...(note ? [`Note: ${quoted(note)}`] : []),
    ],
  };
}

function ofPause(pause: Pause, controls: Controls): Situation {
  const { group, at, reason } = pause;
  const scope = group === undefined ? 'every group' : `group ${inert(group)}`;
  const end = endOfPause(controls, pause);
  return {
    thread: `pause/${group ?? ''}/${at}`,
    title: `${scope} is paused`,
    lines: [
      `No eviction or termination starts until ${end ? timestamp(end) : 'someone resumes'}.`,
      ...(reason ? [`Reason: ${quoted(reason)}`] : []),
    ],
    ending: `the pause of ${scope} has ended`,
  };
}

const ofFailures = (entry: GroupEntry): Situation => ({
  thread: `failures/${entry.name}`,
  title: `group ${inert(entry.name)} is paused after failed replacements`,
  lines: [`${quoted(describeFailures(entry))}.`, 'One node at a time is tried again, at growing intervals.'],
  ending: `group ${inert(entry.name)} replaces nodes again`,
});

const ofOutage = ({ kind, name, since }: Outage): Situation => ({
  thread: `outage/${kind}/${name}/${since}`,
  title: `the outage guard holds ${kind} ${inert(name)}`,
  lines: ['More than half of its nodes are suspect: an outage or a broken checker. No node is removed for a report.'],
  ending: `the outage guard has lifted for ${kind} ${inert(name)}`,
});

export function situationsOf(ledger: Ledger, controls: Controls, config: ClusterConfig): Situation[] {
  const nextStep = `To see what is held, and how to go on: \`${medicCommand(config, 'status')}\``;
  return [
    ...ledger.pauses.map((pause) => ofPause(pause, controls)),
    ...Object.values(ledger.groups).filter(isFailing).map(ofFailures),
    ...activeOutages(controls).map(ofOutage),
  ].map((situation) => ({ ...situation, nextStep }));
}

/** What has ended, and what has begun, since the chat last heard. */
export function newsOf(situations: readonly Situation[], { announced }: Controls): Notice[] {
  const ended = announced.filter(({ thread }) => !situations.some((each) => each.thread === thread));
  return [
    ...ended.map(({ thread, ending }) => ({ thread, title: ending, lines: ['It holds no removal any more.'] })),
    ...situations.filter(({ thread }) => !announced.some((each) => each.thread === thread)),
  ];
}
