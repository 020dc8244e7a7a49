import { pickBy } from '../../../shared/basics/collections.js';
import { isInStack, type PoolShape, poolShape, UNCLAIMED_TAINT } from '../../../shared/config/pool-shape.js';
import { type NodeView, repelsPods, type Taint, taintId } from '../../../shared/kube/node.js';
import { TEMPLATE_TAG_PREFIX, WORKLOAD_TAINT } from '../../../shared/names/keys.js';
import { type GroupMemory, poolAnnotation } from '../../../shared/state/pools.js';
import { peek } from '../../../shared/state/stored.js';
import {
  type Difference,
  difference,
  isSame,
  itemsOf,
  lacksTaint,
  NO_SHAPE,
  taintItem,
  withoutNoExecute,
} from '../model/difference.js';
import { withoutOwnerLabels, withTags } from '../model/owner-labels.js';
import type { NodeTarget } from '../model/plan-parts.js';
import { type GroupView, unfinishedOn } from '../model/snapshot.js';

export interface ShapePlan {
  /** Tags of the Auto Scaling group, and taints and labels of the managed group's configuration. */
  group: Difference;
  nodes: Difference[];
  targets: NodeTarget[];
  applied: string[];
  /** Nodes whose pods a NoExecute taint would evict. */
  occupied: string[];
}

const union = (...lists: string[][]): string[] => [...new Set(lists.flat())].sort();

const shapeOf = ({ taints, labels }: NodeView): PoolShape => ({ taints, labels, tags: {} });

export const wantedBy = ({ pool }: GroupView): PoolShape => (pool ? poolShape(pool) : NO_SHAPE);

export const lacksNoExecute = (node: NodeView, wanted: PoolShape): boolean =>
  wanted.taints.some((taint) => taint.effect === 'NoExecute' && lacksTaint(node.taints, taint));

/** The taints that every new node of the group starts with, as far as AWS shows them. */
export function launchTaints(group: GroupView): Taint[] {
  const prefix = `${TEMPLATE_TAG_PREFIX}taint/`;
  const tagged = Object.entries(group.tags).flatMap(([tag, text]) => {
    const [value, effect = ''] = text.split(':');
    return tag.startsWith(prefix) ? [{ key: tag.slice(prefix.length), value, effect }] : [];
  });
  return group.nodegroup?.taints ?? tagged;
}

/** Whether the taint is one that Kubernetes or a controller puts on for a while. It says nothing about the group. */
export const isTransient = ({ key }: Taint, markKeys: ReadonlySet<string>): boolean =>
  markKeys.has(key) ||
  /^(node(\.cloudprovider)?\.kubernetes\.io\/|node-medic\/(idle|bad)$|atlassian\.com\/|eks-arc-zonal-shift\/|ToBeDeleted)/.test(
    key,
  );

export const isUntainted = (taints: readonly Taint[], markKeys: ReadonlySet<string>): boolean =>
  taints.every((taint) => !repelsPods(taint) || isTransient(taint, markKeys));

/** If the ledger is lost, the nodes' records still say which taints and labels are ours, and so which template tags. */
export function recoverApplied({ nodes }: GroupView): string[] {
  const items = union(...nodes.map((node) => peek(poolAnnotation, node)?.applied ?? []));
  return union(
    items,
    items.map((item) => `tag ${TEMPLATE_TAG_PREFIX}${item.replace(' ', '/').replace(/:\w+$/, '')}`),
  );
}

function targetFor(node: NodeView, change: Difference, wantedItems: readonly string[], now: number): NodeTarget {
  const { put, remove } = change;
  const known = peek(poolAnnotation, node);
  const replaced = [...put.taints, ...remove.taints].map(taintId);
  const taints = [...node.taints.filter((taint) => !replaced.includes(taintId(taint))), ...put.taints];
  const isExclusive = taints.some(({ key }) => key === WORKLOAD_TAINT);
  const target = {
    node,
    taints,
    labels: pickBy({ ...node.labels, ...put.labels }, (key) => !Object.hasOwn(remove.labels, key)),
    record: {
      ...known,
      applied: union(known?.applied.filter((item) => wantedItems.includes(item)) ?? [], itemsOf(put)),
      // Until the taint is on, pods can still land.
      ...(put.taints.length > 0 && { emptySince: undefined, quietSince: isExclusive ? now : undefined }),
    },
    isReshaped: !isSame(change),
    findings: [],
  };
  return isExclusive ? target : withTags(withoutOwnerLabels(target), {}, []);
}

/** The part of the shape that we write to AWS. The stack writes a created group's labels and most of its taints. */
function keptByUs({ pool, nodegroup }: GroupView, shape: PoolShape): PoolShape {
  if (!nodegroup) return { ...NO_SHAPE, tags: shape.tags };
  return pool?.create ? { ...shape, labels: {}, taints: shape.taints.filter((taint) => !isInStack(taint)) } : shape;
}

/** What one group and its nodes need in order to look as their pool says. */
export function planShape(group: GroupView, memory: GroupMemory, now: number): ShapePlan {
  const { pool, nodes, pods } = group;
  const wanted = wantedBy(group);
  const wantedItems = itemsOf(wanted);
  const isOccupied = (node: NodeView): boolean =>
    !pods.has(node.name) || unfinishedOn(group, node, now).some((pod) => !pod.toleratesNoExecute);
  const occupied = nodes.filter((node) => lacksNoExecute(node, wanted) && isOccupied(node));

  const actual = keptByUs(group, { ...NO_SHAPE, ...group.nodegroup, tags: group.tags });
  const groupChange = difference(actual, keptByUs(group, wanted), memory.applied);
  // EKS may copy a new taint of the configuration to the nodes that are running.
  const safeChange = occupied.length > 0 ? withoutNoExecute(groupChange) : groupChange;

  const planned = nodes.map((node) => {
    const ours = union(
      memory.applied,
      peek(poolAnnotation, node)?.applied ?? [],
      pool ? [taintItem(UNCLAIMED_TAINT)] : [],
    );
    const full = difference(shapeOf(node), { ...wanted, tags: {} }, ours);
    const change = occupied.includes(node) ? withoutNoExecute(full) : full;
    return { change, target: targetFor(node, change, wantedItems, now) };
  });

  // A retired item is forgotten only when it is nowhere to be seen and no booting node can bring it back.
  const seen = new Set([actual, ...nodes.map(shapeOf)].flatMap(itemsOf));
  const remembered = memory.applied.filter((item) => wantedItems.includes(item) || seen.has(item) || memory.booting);
  return {
    group: safeChange,
    nodes: planned.map(({ change }) => change),
    targets: planned.map(({ target }) => target),
    applied: union(remembered, itemsOf(safeChange.put), pool?.create ? wantedItems : []),
    occupied: occupied.map(({ name }) => name),
  };
}
