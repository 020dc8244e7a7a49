import { groupBy } from '../../shared/basics/collections.js';
import { nameSome } from '../../shared/basics/text.js';
import { poolOf } from '../../shared/config/policy.js';
import { likelyLabels, poolShape } from '../../shared/config/pool-shape.js';
import { formatTaint, otherManager } from '../../shared/kube/node.js';
import { daemonSetsKeptOff } from '../../shared/kube/selectors.js';
import { isInOurStandby, lifeOf } from '../../shared/lifecycle/life.js';
import { groupFinder, isOwnedBy } from '../../shared/machines/group.js';
import { isStandby } from '../../shared/machines/machine.js';
import type { Advice } from '../../shared/names/commands.js';
import { advise, suggest } from '../../shared/names/commands.js';
import { clusterTag } from '../../shared/names/keys.js';
import { type Check, error, warning } from './check.js';

const NEEDED_PROCESSES = [
  { process: 'Launch', runs: 'canLaunch', effect: 'nothing would be replaced, so no removal starts there' },
  { process: 'Terminate', runs: 'canTerminate', effect: 'instances that should end may keep running' },
] as const;

const autoScalingCommand = (operation: string, group: string, ...rest: string[]): Advice =>
  advise('', suggest('', 'aws', 'autoscaling', operation, '--auto-scaling-group-name', group, ...rest));

/** Tags the group, and through it each new instance. */
export function tagCommand(group: string, tag: string, purpose = ''): Advice {
  const tags = `ResourceId=${group},ResourceType=auto-scaling-group,Key=${tag},Value=owned,PropagateAtLaunch=true`;
  return advise('', suggest(purpose, 'aws', 'autoscaling', 'create-or-update-tags', '--tags', tags));
}

/** Whether the groups are in a state that node-medic can work with. */
export const GROUP_CHECKS: Check[] = [
  {
    name: 'ClusterTag',
    async run({ nodes, allGroups, config }) {
      const tag = clusterTag(config.cluster);
      const groupOf = groupFinder(await allGroups);
      const machines = (await nodes).filter((node) => node.instanceId && !otherManager(node));
      return [...groupBy(machines, groupOf)].flatMap(([group, members]) => {
        const names = nameSome(members.map(({ name }) => name));
        if (!group)
          return warning(
            `No Auto Scaling group in this Region has ${names}, so they are skipped.`,
            'Run them in a managed node group or an Auto Scaling group.',
          );
        return isOwnedBy(config.cluster, group)
          ? []
          : error(
              `Group ${group.id} lacks the tag ${tag}=owned, so ${names} would be skipped.`,
              tagCommand(group.id, tag),
            );
      });
    },
  },
  {
    name: 'SuspendedProcesses',
    run: async ({ groups }) =>
      (await groups).flatMap(({ id, name, ...group }) =>
        NEEDED_PROCESSES.filter(({ runs }) => !group[runs]).map(({ process, effect }) =>
          warning(
            `Group ${name} has ${process} suspended: ${effect}.`,
            autoScalingCommand('resume-processes', id, '--scaling-processes', process),
          ),
        ),
      ),
  },
  {
    name: 'StrayStandby',
    async run({ groups, nodes, ledger, now }) {
      const groupOf = groupFinder(await groups);
      const onNodes = (await nodes).filter((node) => isInOurStandby(lifeOf(node, groupOf(node), now)));
      // The ledger still knows one whose Node was deleted.
      const inLedger = Object.values((await ledger).value.groups).flatMap(({ standby = [] }) => standby);
      const ours = new Set([...onNodes, ...inLedger].map(({ instanceId }) => instanceId));
      return (await groups).flatMap(({ id, name, machines }) =>
        [...machines.values()]
          .filter((machine) => isStandby(machine) && !ours.has(machine.id))
          .map(({ id: instanceId }) =>
            warning(
              `${instanceId} of group ${name} is in Standby, where it still costs money, and we have no record of putting it there.`,
              autoScalingCommand('exit-standby', id, '--instance-ids', instanceId),
            ),
          ),
      );
    },
  },
  {
    name: 'DaemonSetsKeptOff',
    async run({ config, groups, nodes, daemonSets }) {
      const [groupOf, allNodes, allDaemonSets] = [groupFinder(await groups), await nodes, await daemonSets];
      return config.pools.flatMap((pool) => {
        const sample = allNodes.find((node) => {
          const group = groupOf(node);
          return group && poolOf(config, group) === pool;
        });
        const { taints } = poolShape(pool);
        const names = daemonSetsKeptOff(allDaemonSets, likelyLabels(pool, sample?.labels), taints);
        const fix = `If the pool's nodes need it, give it a toleration with operator: Exists for each of ${taints.map(formatTaint).join(', ')}`;
        return names.map((name) =>
          warning(`The taints of pool ${pool.name} keep DaemonSet ${name} off its nodes.`, fix),
        );
      });
    },
  },
];
