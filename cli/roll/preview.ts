// What `roll` tells a person before it asks.
import { blockingPods, endlessPods, guessGroups, type NodePlan, planRemovals } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { InputError } from '../../shared/basics/errors.js';
import { count, nameSome } from '../../shared/basics/text.js';
import { isDeployedWithRolls } from '../../shared/install/deployed-config.js';
import type { NodeEdit, NodeView } from '../../shared/kube/node.js';
import { podName } from '../../shared/kube/pod.js';
import { removalEdit } from '../../shared/lifecycle/edit.js';
import type { Pause } from '../../shared/state/ledger.js';
import { type Roll, rollAnnotation } from '../../shared/state/roll.js';
import { forecast } from '../cluster/forecast.js';
import { previewPods } from '../cluster/pod-preview.js';
import type { Session } from '../session/session.js';
import { namesOf } from './choose.js';

/** A queued node is held for these in any roll. */
const USUAL_HOLDS = ['Soaking', 'MaxInFlight', 'MaxInFlightTotal'];

const nodeNames = (plans: readonly NodePlan[]): string => namesOf(plans.map(({ state }) => state.node));

function edited(node: NodeView, { taints = node.taints, annotations }: NodeEdit): NodeView {
  const entries = Object.entries({ ...node.annotations, ...annotations });
  return {
    ...node,
    taints,
    annotations: Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null)),
  };
}

/** The reaper's first pass only puts a node in the queue, so the second pass is the one that says what holds it. */
async function forecastRoll(session: Session, nodes: NodeView[], rolls: Map<string, Roll>, pauses: Pause[]) {
  const rolled = nodes.map((node) =>
    rolls.has(node.name) ? edited(node, { annotations: rollAnnotation.write(node, rolls.get(node.name)) }) : node,
  );
  const { plan, snapshot, pods } = await forecast(session, rolled, pauses);
  // The reaper is about to release such a node, and would take its new roll off too.
  const released = plan.nodes.filter(
    ({ state, dismissReports }) => dismissReports && state.marks.length === 0 && rolls.has(state.node.name),
  );
  if (released.length > 0)
    throw new Error(
      `nothing was changed, because the reaper has yet to release ${nodeNames(released)} after an unmark. Try again in a minute`,
    );
  const edits = new Map(plan.nodes.map(({ state, next }) => [state.node, removalEdit(state.node, state.stored, next)]));
  const queued = rolled.map((node) => edited(node, edits.get(node) ?? {}));
  // The groups are guessed from the nodes' records, which the first pass has changed.
  const groups = guessGroups(queued, session.config, snapshot.now);
  const second = planRemovals({ ...snapshot, nodes: queued, groups }, session.config);
  return { plans: second.nodes.filter(({ state }) => rolls.has(state.node.name)), pods };
}

function holdLines(plans: readonly NodePlan[]): string[] {
  const held = plans.filter(
    ({ decision }) => ['hold', 'skip'].includes(decision.action) && !USUAL_HOLDS.includes(decision.reason),
  );
  return [...groupBy(held, ({ decision }) => decision.reason)].map(
    ([reason, members]) => `Will be held by ${reason}: ${nodeNames(members)}. ${members[0]?.decision.message}`,
  );
}

/** Refuses a roll that would never end. */
export async function previewRoll(
  session: Session,
  nodes: NodeView[],
  rolls: Map<string, Roll>,
  pauses: Pause[],
): Promise<string[]> {
  const now = session.clock.now();
  const { plans, pods } = await forecastRoll(session, nodes, rolls, pauses);
  const podsByNode = groupBy(pods, ({ nodeName }) => nodeName);
  const endless = plans.flatMap((plan) => {
    const { node, policy } = plan.state;
    const running = blockingPods(plan, podsByNode.get(node.name) ?? [], now);
    return policy && plan.next.mode ? endlessPods(running, plan.next.mode, policy, now) : [];
  });
  if (endless.length > 0)
    throw new InputError(
      `nothing was changed, because the roll would wait without end for ${count(endless.length, 'service pod')}: ${nameSome(endless.map(podName))}. Deploy with "removal.moveServices: true" to move them with care, or pass --mode surge to evict every pod once its node's replacement is Ready`,
    );
  return [...(await previewPods(session, plans, nodes, pods)), ...holdLines(plans)];
}

/** Why the deployed stack would not carry a roll out. */
export async function deploymentWarning({ kube, deployed, isDeployedUnknown }: Session): Promise<string | undefined> {
  if (isDeployedUnknown) return undefined;
  if (!deployed || !(await isDeployedWithRolls(kube)))
    return 'the deployed stack is missing or too old to act on a roll. The roll starts once you deploy this release.';
  return deployed.dryRun ? 'the deployed stack is a dry run, so the reaper will only say what it would do.' : undefined;
}
