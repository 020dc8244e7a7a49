import { isEmpty, lookUp, type StringMap, sameData } from '../../../shared/basics/collections.js';
import { editNode, getNode, SLOW_WRITE, updateNode } from '../../../shared/kube/api.js';
import type { NodeEdit, NodeView } from '../../../shared/kube/node.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { type PoolRecord, poolAnnotation } from '../../../shared/state/pools.js';
import { peek } from '../../../shared/state/stored.js';
import type { NodeTarget } from '../model/plan-parts.js';

const ATTEMPTS = 3;

function editFor({ node, taints, labels, record }: NodeTarget): NodeEdit {
  const changed = Object.keys({ ...node.labels, ...labels }).filter(
    (key) => lookUp(labels, key) !== lookUp(node.labels, key),
  );
  const kept = sameData(record, { applied: [] }) ? undefined : record;
  return {
    ...(!sameData(taints, node.taints) && { taints }),
    ...(changed.length > 0 && { labels: Object.fromEntries(changed.map((key) => [key, lookUp(labels, key) ?? null])) }),
    ...(!sameData(kept, peek(poolAnnotation, node)) && { annotations: poolAnnotation.write(node, kept) }),
  };
}

export const changesNode = (target: NodeTarget): boolean => !isEmpty(editFor(target));

/** The fields of a node that a plan depends on. */
const factsOf = ({ uid, taints, labels, annotations, cordoned, ready }: NodeView) => ({
  uid,
  taints,
  labels,
  annotations,
  cordoned,
  ready,
});

/** After a conflict, writes again if the plan still holds: a heartbeat causes a conflict, but changes no such field. */
async function edit({ kube }: Runtime, target: NodeTarget): Promise<NodeView | undefined> {
  const change = editFor(target);
  let node: NodeView | undefined = target.node;
  for (let attempt = 1; node && attempt <= ATTEMPTS && sameData(factsOf(node), factsOf(target.node)); attempt++) {
    const edited = await editNode(kube, node, change);
    if (edited) return edited;
    node = await getNode(kube, node.name);
  }
  return undefined;
}

function amendRecord({ kube }: Runtime, node: NodeView, change: Partial<PoolRecord>): Promise<boolean> {
  return updateNode(kube, node, (current) => {
    const record = peek(poolAnnotation, current);
    return record && { annotations: poolAnnotation.write(current, { ...record, ...change }) };
  });
}

/** The record says that the tags are on only once EC2 has answered. */
export async function tagInstance(runtime: Runtime, { node, record }: NodeTarget, tags: StringMap): Promise<undefined> {
  const retired = record.tagKeys?.filter((key) => !Object.hasOwn(tags, key)) ?? [];
  await runtime.ec2.changeTags(node.instanceId ?? '', tags, retired);
  const current = await getNode(runtime.kube, node.name);
  if (current?.uid !== node.uid) return;
  await amendRecord(
    runtime,
    current,
    isEmpty(tags) ? { tagKeys: undefined } : { tags, tagKeys: Object.keys(tags).sort() },
  );
}

export async function writeNode(runtime: Runtime, target: NodeTarget): Promise<'raced' | undefined> {
  const { clock } = runtime;
  const { node, record } = target;
  // A quiet period runs from when its taint is written, not from the plan.
  const startsQuiet = record.quietSince !== undefined && record.quietSince !== peek(poolAnnotation, node)?.quietSince;
  const startedAt = clock.now();
  const edited = await edit(
    runtime,
    startsQuiet ? { ...target, record: { ...record, quietSince: startedAt } } : target,
  );
  if (!edited) return 'raced';
  if (startsQuiet && clock.now() - startedAt > SLOW_WRITE)
    await amendRecord(runtime, edited, { quietSince: clock.now() });
  return undefined;
}
