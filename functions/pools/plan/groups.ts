import { lookUp } from '../../../shared/basics/collections.js';
import { count, nameSome } from '../../../shared/basics/text.js';
import { allMarkKeys } from '../../../shared/config/policy.js';
import { likelyLabels, type PoolShape } from '../../../shared/config/pool-shape.js';
import type { Config } from '../../../shared/config/schema.js';
import { formatTaint, repelsPods } from '../../../shared/kube/node.js';
import { daemonSetsKeptOff } from '../../../shared/kube/selectors.js';
import type { GroupView, PoolsSnapshot } from '../snapshot.js';
import { isSame, itemsOf } from './diff.js';
import type { GroupPlan } from './group-plan.js';
import { decide, type PoolReason } from './reasons.js';
import { isUntainted, launchTaints, planShape, recoverApplied, type ShapePlan, wantedBy } from './shape.js';
import { countBooting } from './supply.js';

/** The name under which a group is reported once no pool selects it. */
const NO_POOL = '(no pool)';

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
function isHaven(group: GroupView, markKeys: ReadonlySet<string>): boolean {
  if (group.nodes.length > 0 && !group.nodegroup)
    return group.nodes.some(({ taints }) => isUntainted(taints, markKeys));
  return isUntainted(launchTaints(group), markKeys);
}

/** Tags, taints and labels for every group, within the limits that keep the cluster usable. */
export function planGroups(snapshot: PoolsSnapshot, config: Config): GroupPlan[] {
  const { groups, otherNodes, ledger, now } = snapshot;
  const markKeys = allMarkKeys(config);
  const wantsRepelling = (group: GroupView): boolean => wantedBy(group).taints.some(repelsPods);
  const havens = new Set(groups.filter((group) => group.desired > 0 && !group.readError && isHaven(group, markKeys)));
  const hasOtherHaven = otherNodes.some(({ ready, taints }) => ready && isUntainted(taints, markKeys));

  return groups.map((group): GroupPlan => {
    const { pool, readError } = group;
    const known = lookUp(ledger.groups, group.id) ?? { applied: recoverApplied(group) };
    const memory = { ...known, booting: countBooting(group, known.booting, now) };
    const say = (reason: PoolReason, message: string) => decide(pool?.name ?? NO_POOL, group.name, reason, message);
    const held = (reason: PoolReason, message: string): GroupPlan => ({
      group,
      memory,
      targets: [],
      decisions: [say(reason, message)],
    });
    if (readError) return held('GroupUnreadable', `${readError}; the next sweep tries again.`);

    // A group that we have tainted before is no haven just because a new node has yet to get its taint.
    const isOurs = known.applied.some((item) => item.includes('taint')) && !isUntainted(launchTaints(group), markKeys);
    if (wantsRepelling(group) && !pool?.dryRun) {
      const wasHaven = havens.delete(group) || isHaven(group, markKeys);
      if (wasHaven && !isOurs && havens.size === 0 && !hasOtherHaven) {
        if (group.desired > 0) havens.add(group);
        const taints = wantedBy(group).taints.filter(repelsPods).map(formatTaint);
        return held(
          'LastUntaintedGroup',
          `With ${nameSome(taints)} no node would take pods such as CoreDNS; add an untainted group, or narrow the match.`,
        );
      }
    }

    const shape = planShape(group, memory, now);
    const decisions = [];
    if (![shape.group, ...shape.nodes].every(isSame)) {
      const change = describeChange(group, shape, snapshot);
      decisions.push(
        pool?.dryRun
          ? say('Drift', `With dryRun off it would ${change}`)
          : say('Updated', `Group ${group.name}: ${change}`),
      );
    }
    if (shape.occupied.length > 0)
      decisions.push(
        say(
          'NodeOccupied',
          `NoExecute would evict the pods on ${nameSome(shape.occupied)}; it is added when they have ended.`,
        ),
      );
    return {
      group,
      memory: { ...memory, applied: shape.applied },
      change: shape.group,
      targets: shape.targets,
      decisions,
    };
  });
}
