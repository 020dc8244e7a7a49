// What holds the reaper back for a while: pauses, mutes, damping and outages.
import { OUTAGE_CALM_TIME, reportFilterOf, reportStatusesOf } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { byText, nameSome } from '../../shared/basics/text.js';
import { formatDuration, timestamp } from '../../shared/basics/time.js';
import type { NodeView } from '../../shared/kube/node.js';
import {
  activeOutages,
  type Controls,
  endOfPause,
  type Mute,
  withoutEndedPauses,
} from '../../shared/state/controls.js';
import type { Ledger } from '../../shared/state/ledger.js';
import type { Session } from '../session/session.js';
import { painted, wrap } from '../terminal/output.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { age } from './node-table.js';
import { type MuteStatus, type StatusReport, shownTime, type UncountedReport } from './shape.js';

export const showMute = (mute: Mute): MuteStatus => ({ ...mute, at: shownTime(mute.at), until: shownTime(mute.until) });

export function controlStatus(
  nodes: readonly NodeView[],
  ledger: Ledger,
  controls: Controls,
  { config, clock }: Session,
): Pick<StatusReport, 'pauses' | 'mutes' | 'outages' | 'uncounted'> {
  const filter = reportFilterOf(config, controls, clock.now(), ledger);
  const uncountedOn = (node: NodeView): UncountedReport[] =>
    reportStatusesOf(node, filter).flatMap((status) => {
      if (!('until' in status)) return [];
      const { source, reason } = status.report;
      return { node: node.name, source, reason, state: status.state, until: shownTime(status.until) };
    });
  return {
    pauses: withoutEndedPauses(ledger, controls, filter.now).pauses.map((pause) => ({
      ...pause,
      at: shownTime(pause.at),
      until: shownTime(endOfPause(controls, pause)),
    })),
    mutes: filter.mutes.map(showMute),
    outages: activeOutages(controls).map(({ kind, name, since, calmSince }) => ({
      kind,
      name,
      since: shownTime(since),
      calmSince: shownTime(calmSince),
    })),
    uncounted: nodes.flatMap(uncountedOn),
  };
}

const uncountedLines = (uncounted: readonly UncountedReport[]): string[] =>
  [...groupBy(uncounted, ({ state, reason, source }) => `${reason} from ${source} is ${state}`)].flatMap(
    ([what, reports]) => {
      const [first] = reports.flatMap(({ state, until }) => (state === 'damped' && until ? until : [])).sort(byText);
      const when = first ? ` Nothing is done unless it still stands at ${first}.` : '';
      return wrap(`Not counted yet: ${what}, on ${nameSome(reports.map(({ node }) => node))}.${when}`);
    },
  );

export function controlLines({ mutes, outages, uncounted }: StatusReport, aim: Session['aim'], now: number): string[] {
  const ofOutages = outages.flatMap(({ kind, name, since, calmSince }) =>
    wrap(
      `OUTAGE GUARD in ${kind} ${name}, for ${age(since, now)}: ${calmSince ? `the reports have calmed down. It lifts at ${timestamp(Date.parse(calmSince) + OUTAGE_CALM_TIME)} if they stay so.` : `more than half of its nodes are suspect. It lifts ${formatDuration(OUTAGE_CALM_TIME)} after fewer are.`}`,
    ),
  );
  const ofMutes = mutes.flatMap(({ source, until, reason }) => [
    ...wrap(`MUTED until ${until}: ${source}${reason ? ` (${reason})` : ''}.`),
    ...wrap(aim(adviseMedic('', 'To end it sooner', 'unmute', source))),
  ]);
  return [...painted('red', ofOutages), ...painted('yellow', ofMutes), ...uncountedLines(uncounted)];
}
