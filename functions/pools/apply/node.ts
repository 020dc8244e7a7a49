import { isEmpty, lookUp, type StringMap, sameData } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { editNode, getNode, updateNode } from '../../../shared/kube/api.js';
import { hasStatus } from '../../../shared/kube/errors.js';
import type { NodeEdit, NodeView } from '../../../shared/kube/node.js';
import { noteReadBack, type ReadBacks } from '../../../shared/run/read-backs.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { poolAnnotation } from '../../../shared/state/pools.js';
import { peek } from '../../../shared/state/stored.js';
import type { NodeTarget, Rejection } from '../model/plan-parts.js';

const ATTEMPTS = 3;
const BAD_TAGS = ['TagLimitExceeded', 'InvalidParameterValue', 'TagPolicyViolation'];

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

/** The record says that the tags are on only once EC2 has answered. */
export async function tagInstance(
  runtime: Runtime,
  target: NodeTarget,
  tags: StringMap,
): Promise<Rejection | undefined> {
  const { node, record, claim } = target;
  const retired = record.tagKeys?.filter((key) => !Object.hasOwn(tags, key)) ?? [];
  try {
    await runtime.ec2.changeTags(node.instanceId ?? '', tags, retired);
  } catch (error) {
    if (claim && error instanceof Error && BAD_TAGS.includes(error.name)) return { claim, cause: messageOf(error) };
    throw error;
  }
  const current = await getNode(runtime.kube, node.name);
  if (current?.uid !== node.uid) return;
  const change = isEmpty(tags) ? { tagKeys: undefined } : { tags, tagKeys: Object.keys(tags).sort() };
  await updateNode(runtime.kube, current, (fresh) => {
    const stored = peek(poolAnnotation, fresh);
    return stored && { annotations: poolAnnotation.write(fresh, { ...stored, ...change }) };
  });
}

export async function writeNode(
  runtime: Runtime,
  target: NodeTarget,
  readBacks: ReadBacks,
): Promise<'raced' | Rejection | undefined> {
  const { node, record, claim } = target;
  // The record bears the time of sending, which may be well after the plan.
  const startsQuiet = record.quietSince !== undefined && record.quietSince !== peek(poolAnnotation, node)?.quietSince;
  const stamped = startsQuiet ? { ...target, record: { ...record, quietSince: runtime.clock.now() } } : target;
  try {
    if (!(await edit(runtime, stamped))) return 'raced';
  } catch (error) {
    if (!claim || !editFor(target).labels || !hasStatus(error, 400, 403, 413, 422)) throw error;
    // If the node takes a patch that changes nothing, the fault is in what the claim adds.
    return (await editNode(runtime.kube, node, {})) ? { claim, cause: messageOf(error) } : 'raced';
  }
  noteReadBack(readBacks, node.uid, [stamped.record.quietSince], runtime.clock.now());
  return undefined;
}
