// What `mark` tells a person before it marks.
import { type NodePlan, PROBATION } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { byText, count, nameSome } from '../../shared/basics/text.js';
import { wholeSecond } from '../../shared/basics/time.js';
import { movesServices } from '../../shared/config/policy.js';
import { listNodes } from '../../shared/kube/api.js';
import { formatTaint, type NodeView } from '../../shared/kube/node.js';
import type { Remedy } from '../../shared/names/remedies.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { forecast } from '../cluster/forecast.js';
import { groupNameOf } from '../cluster/group-names.js';
import { previewPods } from '../cluster/pod-preview.js';
import type { Session } from '../session/session.js';
import { type MarkRequest, markFor, withMark } from './marks.js';

const REMEDY_WORDS: Record<Remedy, string> = {
  replace: 'terminated',
  reboot: 'rebooted',
  quarantine: 'kept in Standby for inspection, then terminated',
};

export async function previewMarks(
  session: Session,
  chosen: readonly NodeView[],
  request: MarkRequest,
  ledger: Ledger,
): Promise<string[]> {
  const { kube, config, where } = session;
  const names = new Set(chosen.map(({ name }) => name));
  const nodes = (await listNodes(kube)).items.map((node) =>
    names.has(node.name) ? { ...node, taints: withMark(node, request, config) } : node,
  );
  const { plan, pods } = await forecast(session, nodes, ledger.pauses);
  const plans = plan.nodes.filter(({ state }) => names.has(state.node.name));
  const namesOf = (members: NodePlan[]): string => nameSome(members.map(({ state }) => state.node.name).sort(byText));
  const marks = new Set(chosen.map((node) => formatTaint(markFor(node, request, config))));
  const byRemedy = groupBy(plans, ({ next }) => next.remedy ?? request.remedy ?? config.removal.remedy);
  const byDecision = groupBy(plans, ({ decision }) => `${decision.action} (${decision.reason})`);
  return [
    `This marks ${chosen.length} of ${count(nodes.length, 'node')} in ${where}, with ${[...marks].join(' or ')}.`,
    ...[...byRemedy].map(([remedy, members]) => `To be emptied and ${REMEDY_WORDS[remedy]}: ${namesOf(members)}.`),
    ...(movesServices(config) ? await previewPods(session, plans, nodes, pods) : []),
    'The first step for these nodes:',
    ...[...byDecision]
      .sort(([, a], [, b]) => a.length - b.length)
      .map(([decision, members]) => `${members.length} ${decision}: ${namesOf(members)}`),
  ];
}

/** The reaper takes a mark on a new replacement for a sign that the group launches bad nodes. */
export function newReplacementWarnings(chosen: readonly NodeView[], ledger: Ledger, now: number): string[] {
  return Object.values(ledger.groups).flatMap(({ name, replacing, failures }) => {
    // In a group that is paused already, marking the bad node is the cure.
    if (!replacing || now < (failures?.retryAt ?? 0)) return [];
    const isFresh = (node: NodeView): boolean =>
      groupNameOf(node) === name && node.createdAt >= wholeSecond(replacing.from) && now - node.createdAt < PROBATION;
    const fresh = chosen.filter(isFresh).map((node) => node.name);
    if (fresh.length === 0) return [];
    return `warning: nodes of group ${name} were just replaced, and these are the new ones: ${nameSome(fresh)}. Marking one so soon counts as a failed replacement, and two of those pause the group.`;
  });
}
