import type { NodePlan } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { timeOf } from '../../shared/basics/time.js';
import type { NodeView } from '../../shared/kube/node.js';
import { isGoing, quarantinedAt } from '../../shared/lifecycle/life.js';
import { isOwnTaint } from '../../shared/lifecycle/record.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { groupNameOf } from '../cluster/group-names.js';
import { type GroupStatus, type NodeStatus, shownTime } from './shape.js';

/** A roll is several nodes that a person marked, or what is left of them while their group is replacing nodes. */
function rollOf(
  plans: readonly NodePlan[],
  members: readonly NodeView[],
  isReplacing: boolean,
  now: number,
): GroupStatus['roll'] {
  const rolled = plans.flatMap(({ state }) => {
    const mark = state.marks.find((taint) => !isOwnTaint(taint, state.stored));
    const bringsNewNode = state.stored.remedy !== 'reboot' && quarantinedAt(state) === undefined;
    return mark && bringsNewNode ? { state, since: timeOf(mark.timeAdded) ?? state.stored.markedAt ?? now } : [];
  });
  const since = Math.min(...rolled.map((each) => each.since));
  const marked = new Set(plans.map(({ state }) => state.node.name));
  const joined = members.filter(({ name, ready, createdAt }) => ready && createdAt > since && !marked.has(name)).length;
  if (rolled.length < 2 && !(isReplacing && joined > 0)) return undefined;
  return { since: shownTime(since), remaining: rolled.filter(({ state }) => !isGoing(state)).length, joined };
}

export interface Row {
  plan: NodePlan;
  status: NodeStatus;
}

const isEmptyAndQueued = ({ plan, status }: Row): boolean =>
  status.reason === 'MaxInFlight' && status.blockingPods.length === 0 && plan.state.node.cordoned;

/** Each group that has a row, a slot in use or failed replacements. */
export function groupStatuses(
  rows: readonly Row[],
  nodes: readonly NodeView[],
  ledger: Ledger,
  now: number,
): GroupStatus[] {
  const entries = Object.values(ledger.groups).filter(({ slots, failures }) => slots.length > 0 || failures);
  const rowsByGroup = groupBy(rows, ({ status }) => status.group);
  const members = groupBy(nodes, groupNameOf);
  const nodeNames = new Map(nodes.map(({ instanceId, name }) => [instanceId, name]));
  const names = [...new Set([...rowsByGroup.keys(), ...entries.map(({ name }) => name)])].sort();
  return names.map((name) => {
    const {
      slots = [],
      limit,
      failures,
      replacing,
    } = Object.values(ledger.groups).find((each) => each.name === name) ?? {};
    const own = rowsByGroup.get(name) ?? [];
    return {
      name,
      slotsUsed: slots.length,
      slotLimit: slots.length > 0 || failures ? limit : undefined,
      slots: slots.map(({ instanceId, startedAt, waitingSince, replacedAt }) => ({
        instanceId,
        node: nodeNames.get(instanceId),
        since: shownTime(startedAt),
        awaitsReplacement: waitingSince !== undefined && replacedAt === undefined,
      })),
      failedReplacements: failures?.inARow ?? 0,
      failureCauses: failures?.causes ?? [],
      retryAt: shownTime(failures?.retryAt),
      roll: rollOf(
        own.map(({ plan }) => plan),
        members.get(name) ?? [],
        replacing !== undefined,
        now,
      ),
      emptyQueued: own.filter(isEmptyAndQueued).length,
    };
  });
}
