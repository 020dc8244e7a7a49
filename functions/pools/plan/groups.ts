import { lookUp } from '../../../shared/basics/collections.js';
import { count, nameSome } from '../../../shared/basics/text.js';
import { allMarkKeys } from '../../../shared/config/policy.js';
import { likelyLabels, type PoolShape } from '../../../shared/config/pool-shape.js';
import type { Config } from '../../../shared/config/schema.js';
import { formatTaint, repelsPods } from '../../../shared/kube/node.js';
import { daemonSetsKeptOff } from '../../../shared/kube/selectors.js';
import type { PoolsSnapshot, Site } from '../snapshot.js';
import { isSame, itemsOf } from './diff.js';
import { decide, type PoolReason } from './reasons.js';
import { isUntainted, launchTaints, planShape, recoverApplied, type ShapePlan, wantedBy } from './shape.js';
import type { SitePlan } from './site-plan.js';
import { countBooting } from './supply.js';

/** The name under which a group is reported once no pool selects it. */
const NO_POOL = '(no pool)';

function describeChange(site: Site, shape: ShapePlan, { daemonSets }: PoolsSnapshot): string {
  const changes = [shape.group, ...shape.nodes];
  const list = (shapes: PoolShape[]): string => nameSome([...new Set(shapes.flatMap(itemsOf))], 6);
  const added = list(changes.map(({ put }) => put));
  const removed = list(changes.map(({ remove }) => remove));
  const nodes = count(shape.nodes.filter((change) => !isSame(change)).length, 'node');
  const newTaints = [
    ...changes.flatMap(({ put }) => put.taints),
    ...(site.nodes.length === 0 && added ? wantedBy(site).taints : []),
  ];
  const keptOff = site.pool
    ? daemonSetsKeptOff(daemonSets, likelyLabels(site.pool, site.nodes[0]?.labels), newTaints)
    : [];
  const warning =
    keptOff.length > 0
      ? ` These DaemonSets do not tolerate the new taints and will stay off its nodes: ${keptOff.join(', ')}.`
      : '';
  return `${[added && `add ${added}`, removed && `remove ${removed}`].filter(Boolean).join('; ')} (${nodes}).${warning}`;
}

/** Whether pods with no tolerations, such as CoreDNS, can run in this group. */
function isHaven(site: Site, markKeys: ReadonlySet<string>): boolean {
  if (site.nodes.length > 0 && !site.group.nodegroup)
    return site.nodes.some(({ taints }) => isUntainted(taints, markKeys));
  return isUntainted(launchTaints(site), markKeys);
}

/** Tags, taints and labels for every group, within the limits that keep the cluster usable. */
export function planGroups(snapshot: PoolsSnapshot, config: Config): SitePlan[] {
  const { sites, otherNodes, ledger, now } = snapshot;
  const markKeys = allMarkKeys(config);
  const wantsRepelling = (site: Site): boolean => wantedBy(site).taints.some(repelsPods);
  const havens = new Set(sites.filter((site) => site.group.desired > 0 && !site.readError && isHaven(site, markKeys)));
  const hasOtherHaven = otherNodes.some(({ ready, taints }) => ready && isUntainted(taints, markKeys));

  return sites.map((site): SitePlan => {
    const { group, pool, readError } = site;
    const known = lookUp(ledger.groups, group.id) ?? { applied: recoverApplied(site) };
    const memory = { ...known, booting: countBooting(site, known.booting, now) };
    const say = (reason: PoolReason, message: string) => decide(pool?.name ?? NO_POOL, group.name, reason, message);
    const held = (reason: PoolReason, message: string): SitePlan => ({
      site,
      memory,
      drafts: [],
      decisions: [say(reason, message)],
    });
    if (readError) return held('GroupUnreadable', `${readError}; the next sweep tries again.`);

    // A group that we have tainted before is no haven just because a new node has yet to get its taint.
    const isOurs = known.applied.some((item) => item.includes('taint')) && !isUntainted(launchTaints(site), markKeys);
    if (wantsRepelling(site) && !pool?.dryRun) {
      const wasHaven = havens.delete(site) || isHaven(site, markKeys);
      if (wasHaven && !isOurs && havens.size === 0 && !hasOtherHaven) {
        if (group.desired > 0) havens.add(site);
        const taints = wantedBy(site).taints.filter(repelsPods).map(formatTaint);
        return held(
          'LastUntaintedGroup',
          `With ${nameSome(taints)} no node would take pods such as CoreDNS; add an untainted group, or narrow the match.`,
        );
      }
    }

    const shape = planShape(site, memory, now);
    const decisions = [];
    if (![shape.group, ...shape.nodes].every(isSame)) {
      const change = describeChange(site, shape, snapshot);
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
      site,
      memory: { ...memory, applied: shape.applied },
      change: shape.group,
      drafts: shape.drafts,
      decisions,
    };
  });
}
