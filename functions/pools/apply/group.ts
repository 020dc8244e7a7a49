import pMap from 'p-map';
import { expectingRefusal } from '../../../shared/aws/refusal.js';
import { SECOND } from '../../../shared/basics/time.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import type { Lock } from '../../../shared/state/lock.js';
import type { PoolsLedger } from '../../../shared/state/pools.js';
import { type Difference, isSame } from '../model/difference.js';
import type { GroupPlan, NodeTarget, Rejection } from '../model/plan-parts.js';
import type { GroupView } from '../model/snapshot.js';
import { attempt, budgetOf, DONE, mapToTheEnd, type Result } from './attempt.js';
import { changesNode, tagInstance, writeNode } from './node.js';

/** One group's slow nodes must not keep the other groups waiting. */
const GROUP_BUDGET = 15 * SECOND;

/** What became of one group's plan. */
export interface GroupResults {
  /** By name. A node that needed no write is not there. */
  nodes: Map<string, Result>;
  /** The writes of the group's own tags, taints and labels. */
  shape: Result;
  instanceTags: Result;
  size: Result;
  rejections: Rejection[];
}

async function updateNodegroup(
  { nodegroups }: Runtime,
  group: GroupView,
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

const worstOf = (results: readonly Result[]): Result =>
  results.find(({ kind }) => kind === 'failed') ?? results.find(({ kind }) => kind !== 'done') ?? DONE;

/** Carries out one group's plan. Each write stands alone, so a crash between any two is mended by the next sweep. */
export async function applyGroup(
  runtime: Runtime,
  lock: Lock<PoolsLedger>,
  plan: GroupPlan,
  readBacks: ReadBacks,
  errors: unknown[],
): Promise<GroupResults> {
  const { autoScaling, clock } = runtime;
  const { group, change, targets, resize } = plan;
  const inAws = (write: () => Promise<'busy' | Rejection | undefined>): Promise<Result> => {
    lock.assertTimeLeft();
    return attempt(write, errors);
  };

  // Nodes come first: until it is tainted, a new node takes anyone's pods.
  const hasTime = budgetOf(clock, lock.deadline, GROUP_BUDGET);
  const write = async (target: NodeTarget): Promise<[string, Result]> => [
    target.node.name,
    hasTime() ? await attempt(() => writeNode(runtime, target, readBacks), errors) : { kind: 'postponed' },
  ];
  const nodes = new Map(await pMap(targets.filter(changesNode), write, { concurrency: 8 }));

  const shapes: Result[] = [];
  if (change && !isSame(change)) {
    shapes.push(await inAws(() => updateNodegroup(runtime, group, change)));
    shapes.push(
      await inAws(() => expectingRefusal(autoScaling.deleteTags(group, Object.keys(change.remove.tags)), 'busy')),
    );
    shapes.push(await inAws(() => expectingRefusal(autoScaling.putTags(group, change.put.tags), 'busy')));
  }
  if (resize) await lock.read();
  const size = resize
    ? await inAws(() => expectingRefusal(autoScaling.setDesired(group, resize.desired), 'busy'))
    : DONE;

  // No pod waits for a tag, so these come last.
  const tag = async (target: NodeTarget): Promise<Result> => {
    const { node, tags } = target;
    const isRecorded = (nodes.get(node.name) ?? DONE).kind === 'done';
    if (!tags || !isRecorded) return DONE;
    return hasTime() ? inAws(() => tagInstance(runtime, target, tags)) : { kind: 'postponed' };
  };
  const tagged = await mapToTheEnd(targets, tag);
  const rejections = [...nodes.values(), ...tagged].filter((result) => result.kind === 'rejected');
  return { nodes, shape: worstOf(shapes), size, instanceTags: worstOf(tagged), rejections };
}
