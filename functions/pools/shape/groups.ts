import { isEmpty, lookUp } from '../../../shared/basics/collections.js';
import { count, nameSome } from '../../../shared/basics/text.js';
import { allMarkKeys } from '../../../shared/config/policy.js';
import { likelyLabels, type PoolShape } from '../../../shared/config/pool-shape.js';
import type { Config } from '../../../shared/config/schema.js';
import { formatTaint, repelsPods } from '../../../shared/kube/node.js';
import { daemonSetsKeptOff } from '../../../shared/kube/selectors.js';
import { machineOf } from '../../../shared/machines/group.js';
import { isMember } from '../../../shared/machines/machine.js';
import { POOL_ANNOTATION, POOL_KEY, TEMPLATE_TAG_PREFIX } from '../../../shared/names/keys.js';
import type { GroupMemory } from '../../../shared/state/pools.js';
import { isSame, itemsOf } from '../model/difference.js';
import type { GroupPlan } from '../model/plan-parts.js';
import type { Finding } from '../model/reasons.js';
import type { GroupView, PoolsSnapshot } from '../model/snapshot.js';
import { isUntainted, launchTaints, planShape, recoverApplied, type ShapePlan, wantedBy } from './shape.js';

function describeChange(group: GroupView, shape: ShapePlan, { daemonSets }: PoolsSnapshot): string {
  const changes = [shape.group, ...shape.nodes];
  const list = (shapes: PoolShape[]): string => nameSome([...new Set(shapes.flatMap(itemsOf))], 6);
  const added = list(changes.map(({ put }) => put));
  const removed = list(changes.map(({ remove }) => remove));
  const nodes = count(shape.nodes.filter((change) => !isSame(change)).length, 'node');
  const newTaints = [
    ...changes.flatMap(({ put }) => put.taints),
    ...(group.nodes.length === 0 && added ? wantedBy(group).taints : []),
  ];
  const keptOff = group.pool
    ? daemonSetsKeptOff(daemonSets, likelyLabels(group.pool, group.nodes[0]?.labels), newTaints)
    : [];
  const warning =
    keptOff.length > 0
      ? ` These DaemonSets do not tolerate the new taints and will stay off its nodes: ${keptOff.join(', ')}.`
      : '';
  return `${[added && `add ${added}`, removed && `remove ${removed}`].filter(Boolean).join('; ')} (${nodes}).${warning}`;
}

/** Whether pods with no tolerations, such as CoreDNS, can run in this group. */
function takesAnyPod(group: GroupView, markKeys: ReadonlySet<string>): boolean {
  if (group.nodes.length > 0 && !group.nodegroup)
    return group.nodes.some(({ taints }) => isUntainted(taints, markKeys));
  // EKS is asked only about the groups of pools, so the taints of another managed group are not known.
  return (!group.managed || group.nodegroup !== undefined) && isUntainted(launchTaints(group), markKeys);
}

/** Instances that the group wants but that are not nodes yet. Unknown for a group with weights. */
function countBooting(group: GroupView, known: GroupMemory['booting'], now: number): GroupMemory['booting'] {
  const count = group.desired - group.nodes.filter((node) => isMember(machineOf(group, node))).length;
  if (count <= 0 || group.weighted) return undefined;
  return { count, since: known && count <= known.count ? known.since : now };
}

/** With an empty ledger, a group that bears our tag or our nodes' records shows that the ledger was lost. */
function recoveredMemory(group: GroupView, { ledger, now }: PoolsSnapshot): GroupMemory {
  const wasOurs =
    `${TEMPLATE_TAG_PREFIX}label/${POOL_KEY}` in group.tags ||
    group.nodes.some(({ annotations }) => POOL_ANNOTATION in annotations);
  return { applied: recoverApplied(group), lostAt: wasOurs && isEmpty(ledger.groups) ? now : undefined };
}

/** Tags, taints and labels for every group, within the limits that keep the cluster usable. */
export function planGroups(snapshot: PoolsSnapshot, config: Config): GroupPlan[] {
  const { groups, otherNodes, ledger, now } = snapshot;
  const markKeys = allMarkKeys(config);
  const wantsRepelling = (group: GroupView): boolean => wantedBy(group).taints.some(repelsPods);
  const untainted = new Set(
    groups.filter((group) => group.desired > 0 && !group.readError && takesAnyPod(group, markKeys)),
  );
  const hasOtherUntainted = otherNodes.some(({ ready, taints }) => ready && isUntainted(taints, markKeys));

  return groups.map((group): GroupPlan => {
    const { pool, readError } = group;
    const known = lookUp(ledger.groups, group.id) ?? recoveredMemory(group, snapshot);
    const memory = { ...known, booting: countBooting(group, known.booting, now) };
    const held = (reason: Finding['reason'], message: string): GroupPlan => {
      const hold = { reason, message, groupId: group.id };
      return { group, memory, hold, targets: [], findings: [hold] };
    };
    if (readError) return held('GroupUnreadable', `${readError}; the next sweep tries again.`);

    // A group that we have tainted before does not count as untainted while a new node waits for its taint.
    const isOurs = known.applied.some((item) => item.includes('taint')) && !isUntainted(launchTaints(group), markKeys);
    if (wantsRepelling(group) && !pool?.dryRun) {
      const wasUntainted = untainted.delete(group) || takesAnyPod(group, markKeys);
      if (wasUntainted && !isOurs && untainted.size === 0 && !hasOtherUntainted) {
        if (group.desired > 0) untainted.add(group);
        const taints = wantedBy(group).taints.filter(repelsPods).map(formatTaint);
        return held(
          'LastUntaintedGroup',
          `With ${nameSome(taints)} no node would take pods such as CoreDNS; add an untainted group, or narrow the match.`,
        );
      }
    }

    const shape = planShape(group, memory, now);
    const isShaped = [shape.group, ...shape.nodes].every(isSame);
    const message = `NoExecute would evict the pods on ${nameSome(shape.occupied)}; it is added when they have ended.`;
    return {
      group,
      memory: { ...memory, applied: shape.applied },
      change: shape.group,
      reshaping: isShaped ? undefined : describeChange(group, shape, snapshot),
      targets: shape.targets,
      findings: shape.occupied.length > 0 ? [{ reason: 'NodeOccupied', message }] : [],
    };
  });
}
