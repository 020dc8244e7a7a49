import { restsOnReports } from '../../functions/reaper/api.js';
import { nameSome } from '../../shared/basics/text.js';
import { listNodes } from '../../shared/kube/api.js';
import type { NodeView } from '../../shared/kube/node.js';
import { isGoing } from '../../shared/lifecycle/life.js';
import type { Advice } from '../../shared/names/commands.js';
import { activeOutages, controlsStore, type Outage } from '../../shared/state/controls.js';
import type { Session } from '../session/session.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { forecast } from './forecast.js';
import { groupNameOf } from './group-names.js';
import { inspectControls } from './ledgers.js';

/** A node whose group cannot be told may be in any. */
const mayBeIn = ({ kind, name }: Outage, node: NodeView): boolean =>
  name === (kind === 'zone' ? node.zone : (groupNameOf(node) ?? name));

/** Lifts the outage guard for a group and its zones, or everywhere, but only where it holds no report. */
export async function liftOutages(
  session: Session,
  group: string | undefined,
): Promise<{ lifted: boolean; sentences: (string | Advice)[] }> {
  const { kube, clock } = session;
  const { value: controls } = await inspectControls(kube);
  if (activeOutages(controls).length === 0) return { lifted: false, sentences: [] };
  const { items: nodes } = await listNodes(kube);
  const now = clock.now();
  const { plan } = await forecast(session, nodes, []);
  const states = plan.nodes.map(({ state }) => state);
  const reported = states.filter((state) => restsOnReports(state) && !isGoing(state)).map(({ node }) => node);
  const isMeant = (outage: Outage): boolean =>
    outage.kind === 'group'
      ? outage.name === group
      : nodes.some((node) => node.zone === outage.name && groupNameOf(node) === group);
  const meant = activeOutages(controls)
    .filter((outage) => group === undefined || isMeant(outage))
    .map((outage) => ({ ...outage, held: reported.filter((node) => mayBeIn(outage, node)).map(({ name }) => name) }));

  const free = meant.filter(({ held }) => held.length === 0);
  const isFree = (outage: Outage): boolean =>
    free.some(({ kind, name }) => kind === outage.kind && name === outage.name);
  await controlsStore(kube).update((current) => ({
    ...current,
    outages: current.outages.map((outage) => (isFree(outage) ? { ...outage, resumedAt: now } : outage)),
  }));
  const sentences = meant.map(({ kind, name, held }) =>
    held.length === 0
      ? `Lifted the outage guard for ${kind} ${name}.`
      : adviseMedic(
          `The outage guard stays for ${kind} ${name}, because reports stand on ${nameSome(held)}.`,
          'To see how to dismiss or mute them',
          'status',
        ),
  );
  return { lifted: free.length > 0, sentences };
}
