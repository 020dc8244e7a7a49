// What holds the reaper back for a while: pauses, mutes, damping and outages.
import { reportFilterOf, reportStatusesOf } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { nameSome } from '../../shared/basics/text.js';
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
import { paint, wrap } from '../terminal/output.js';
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
  const hearing = reportFilterOf(config, controls, clock.now());
  const uncountedOn = (node: NodeView): UncountedReport[] =>
    reportStatusesOf(node, hearing).flatMap((weighed) => {
      if (!('until' in weighed)) return [];
      const { source, reason } = weighed.report;
      return { node: node.name, source, reason, state: weighed.state, until: shownTime(weighed.until) };
    });
  return {
    pauses: withoutEndedPauses(ledger, controls, hearing.now).pauses.map((pause) => ({
      ...pause,
      at: shownTime(pause.at),
      until: shownTime(endOfPause(controls, pause)),
    })),
    mutes: hearing.mutes.map(showMute),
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
    ([what, reports]) => wrap(`Not counted yet: ${what}, on ${nameSome(reports.map(({ node }) => node))}.`),
  );

export function controlLines({ mutes, outages, uncounted }: StatusReport, aim: Session['aim'], now: number): string[] {
  const ofOutages = outages.flatMap(({ kind, name, since, calmSince }) =>
    wrap(
      `OUTAGE GUARD for ${age(since, now)}: ${kind} ${name}.${calmSince ? ` Few nodes have been suspect for ${age(calmSince, now)}.` : ''}`,
    ),
  );
  const ofMutes = mutes.flatMap(({ source, until, reason }) => [
    ...wrap(`MUTED until ${until}: ${source}${reason ? ` (${reason})` : ''}.`),
    ...wrap(aim(adviseMedic('', 'To end it sooner', 'unmute', source))),
  ]);
  return [
    ...ofOutages.map((line) => paint('red', line)),
    ...ofMutes.map((line) => paint('yellow', line)),
    ...uncountedLines(uncounted),
  ];
}
