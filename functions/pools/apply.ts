import pMap from 'p-map';
import { expectingRefusal } from '../../shared/aws/refusal.js';
import { isEmpty, lookUp, sameData } from '../../shared/basics/collections.js';
import { editNode, SLOW_WRITE } from '../../shared/kube/api.js';
import type { NodeEdit, NodeView } from '../../shared/kube/node.js';
import type { Runtime } from '../../shared/run/runtime.js';
import type { Lock } from '../../shared/state/lock.js';
import { type PoolsLedger, poolAnnotation } from '../../shared/state/pools.js';
import { peek } from '../../shared/state/stored.js';
import { type Difference, isSame } from './plan/diff.js';
import type { GroupPlan } from './plan/group-plan.js';
import type { NodeTarget } from './plan/shape.js';

function editFor({ node, taints, labels, record }: NodeTarget): NodeEdit {
  const changed = Object.keys({ ...node.labels, ...labels }).filter(
    (key) => lookUp(labels, key) !== lookUp(node.labels, key),
  );
  const kept = record.applied.length > 0 || record.emptySince !== undefined ? record : undefined;
  return {
    ...(!sameData(taints, node.taints) && { taints }),
    ...(changed.length > 0 && { labels: Object.fromEntries(changed.map((key) => [key, lookUp(labels, key) ?? null])) }),
    ...(!sameData(kept, peek(poolAnnotation, node)) && { annotations: poolAnnotation.write(node, kept) }),
  };
}

/** Gives false if the node has changed. A quiet period runs from when its taint is written, not from the plan. */
async function writeNode({ kube, clock }: Runtime, target: NodeTarget): Promise<boolean> {
  const { node, taints, record } = target;
  const startsQuiet =
    record.emptySince !== undefined &&
    record.emptySince !== peek(poolAnnotation, node)?.emptySince &&
    !sameData(taints, node.taints);
  const write = (to: NodeView): Promise<NodeView | undefined> =>
    editNode(
      kube,
      to,
      editFor({ ...target, node: to, record: startsQuiet ? { ...record, emptySince: clock.now() } : record }),
    );
  const startedAt = clock.now();
  const edited = await write(node);
  return Boolean(edited && startsQuiet && clock.now() - startedAt > SLOW_WRITE ? await write(edited) : edited);
}

export interface GroupResult {
  /** A node had changed since it was read, so its part of the plan was not carried out. */
  raced: boolean;
  /** AWS was busy with the group, so its configuration or size waits for a later sweep. */
  busy: boolean;
}

async function updateNodegroup(
  { nodegroups }: Runtime,
  { group }: GroupPlan,
  { put, remove }: Difference,
): Promise<'busy' | undefined> {
  if (isSame({ put: { ...put, tags: {} }, remove: { ...remove, tags: {} } })) return undefined;
  if (['CREATING', 'UPDATING', 'DELETING'].includes(group.nodegroup?.status ?? '')) return 'busy';
  const change = {
    putTaints: put.taints,
    removeTaints: remove.taints,
    putLabels: put.labels,
    removeLabels: Object.keys(remove.labels),
  };
  return expectingRefusal(nodegroups.update(group, change), 'busy');
}

/** Carries out one group's plan. Each write stands alone, so a crash between any two is mended by the next sweep. */
export async function applyGroup(
  runtime: Runtime,
  lock: Lock<PoolsLedger>,
  plan: GroupPlan,
  errors: unknown[],
): Promise<GroupResult> {
  const { autoScaling } = runtime;
  const { group, change, targets, desired } = plan;
  const result = { raced: false, busy: false };
  const attempt = async (write: () => Promise<unknown>): Promise<void> => {
    lock.assertTimeLeft();
    const outcome = await write().catch((error: unknown) => void errors.push(error));
    result.busy ||= outcome === 'busy';
  };

  // Nodes come first: until it is tainted, a new node takes anyone's pods.
  const changed = targets.filter((target) => !isEmpty(editFor(target)));
  const write = async (target: NodeTarget): Promise<void> => {
    if (!(await writeNode(runtime, target))) result.raced = true;
  };
  await pMap(changed, (target) => attempt(() => write(target)), { concurrency: 8 });

  if (change && !isSame(change)) {
    await attempt(() => updateNodegroup(runtime, plan, change));
    await attempt(() => expectingRefusal(autoScaling.deleteTags(group, Object.keys(change.remove.tags)), 'busy'));
    await attempt(() => expectingRefusal(autoScaling.putTags(group, change.put.tags), 'busy'));
  }
  if (desired !== undefined) {
    await lock.read();
    await attempt(() => expectingRefusal(autoScaling.setDesired(group, desired), 'busy'));
  }
  return result;
}
