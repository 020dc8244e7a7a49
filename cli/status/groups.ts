import { groupBy } from '../../shared/basics/collections.js';
import type { NodeView } from '../../shared/kube/node.js';
import { workloadName } from '../../shared/kube/workload.js';
import type { History } from '../../shared/state/history.js';
import type { Ledger } from '../../shared/state/ledger.js';
import { groupNameOf } from '../cluster/group-names.js';
import { type Row, rollOf } from './roll.js';
import { type GroupStatus, shownTime } from './shape.js';

const isEmptyAndQueued = ({ plan, status }: Row): boolean =>
  status.reason === 'MaxInFlight' && status.blockingPods.length === 0 && plan.state.node.cordoned;

/** Each group that has a row, a slot in use or failed replacements. */
export function groupStatuses(
  rows: readonly Row[],
  nodes: readonly NodeView[],
  ledger: Ledger,
  history: History,
  now: number,
): GroupStatus[] {
  const entries = Object.values(ledger.groups).filter(({ slots, failures }) => slots.length > 0 || failures);
  const rowsByGroup = groupBy(rows, ({ status }) => status.group);
  const withRow = new Set(rows.map(({ status }) => status.name));
  const others = groupBy(
    nodes.filter(({ name }) => !withRow.has(name)),
    groupNameOf,
  );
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
      slots: slots.map(({ instanceId, startedAt, waitingSince, replacedAt, workloads }) => ({
        instanceId,
        node: nodeNames.get(instanceId),
        since: shownTime(startedAt),
        awaitsReplacement: waitingSince !== undefined && replacedAt === undefined,
        awaitsWorkloads: workloads?.map(workloadName),
      })),
      failedReplacements: failures?.inARow ?? 0,
      failureCauses: failures?.causes ?? [],
      retryAt: shownTime(failures?.retryAt),
      roll: rollOf({
        rows: own,
        others: others.get(name) ?? [],
        history: history.entries.filter(({ group }) => group === name),
        isReplacing: replacing !== undefined,
        now,
      }),
      emptyQueued: own.filter(isEmptyAndQueued).length,
    };
  });
}
