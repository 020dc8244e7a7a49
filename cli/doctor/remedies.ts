import { policyOf, poolOf } from '../../shared/config/policy.js';
import type { Config, GroupPolicy } from '../../shared/config/schema.js';
import { nodePoolOf } from '../../shared/kube/node.js';
import { type Group, groupOfMachines, nodePoolId } from '../../shared/machines/group.js';
import { KARPENTER } from '../../shared/machines/provider.js';
import { clusterTag } from '../../shared/names/keys.js';
import type { Remedy } from '../../shared/names/remedies.js';
import { type Check, type Problem, warning } from './check.js';
import type { Facts } from './facts.js';
import { tagCommand } from './groups.js';

interface GroupRemedies {
  group: Group;
  policy: GroupPolicy;
  /** What the configuration can ask of it. */
  asked: Set<Remedy>;
}

async function groupsWithRemedies({ config, groups, nodes }: Facts): Promise<GroupRemedies[]> {
  const nodePools = config.removal.karpenter ? new Set((await nodes).flatMap((node) => nodePoolOf(node) ?? [])) : [];
  const all = [
    ...(await groups),
    ...[...nodePools].map((name) => groupOfMachines(nodePoolId(name), name, KARPENTER, [])),
  ];
  const { conditions, alarms, alerts } = config.health;
  const ofRules = [...conditions, ...alarms, ...alerts].flatMap(({ remedy }) => remedy ?? []);
  return all
    .map((group) => ({ group, policy: policyOf(config, poolOf(config, group)) }))
    .filter(({ policy }) => policy.enabled)
    .map((each) => ({ ...each, asked: new Set<Remedy>([each.policy.remedy, ...ofRules]) }));
}

const heldFor = (remedy: Remedy, { name }: Group, cause: string): string =>
  `The configuration can ask for a ${remedy} in group ${name}, but ${cause}. Such a node would be held.`;

const OTHER_REMEDY = 'Ask for replace there, or mark such nodes yourself with --remedy replace.';

function untaggedInstances({ id, name }: Group, { cluster }: Config & { cluster: string }): Problem {
  const tag = clusterTag(cluster);
  return warning(
    `Group ${name} does not put the tag ${tag} on its instances. Unless its launch template does, we may not reboot them.`,
    tagCommand(id, tag, 'Tag the running instances, and for new ones'),
  );
}

/** Whether the remedies that the configuration asks for can be carried out. */
export const REMEDY_CHECKS: Check[] = [
  {
    name: 'Reboot',
    run: async (facts) =>
      (await groupsWithRemedies(facts)).flatMap(({ group, policy, asked }) => {
        if (asked.has('reboot') && !group.provider.canReboot)
          return warning(heldFor('reboot', group, `${group.provider.name}'s nodes cannot be rebooted`), OTHER_REMEDY);
        if (asked.has('reboot') && !policy.reboot.enabled)
          return warning(heldFor('reboot', group, 'reboots are off'), 'Set "removal.reboot.enabled: true".');
        const isTagged = group.managed || group.propagatedTags?.includes(clusterTag(facts.config.cluster));
        return policy.reboot.enabled && group.provider.canReboot && !isTagged
          ? untaggedInstances(group, facts.config)
          : [];
      }),
  },
  {
    name: 'Quarantine',
    run: async (facts) =>
      (await groupsWithRemedies(facts)).flatMap(({ group, policy, asked }) => {
        if (!asked.has('quarantine')) return [];
        if (!group.provider.hasStandby)
          return warning(heldFor('quarantine', group, `${group.provider.name} has no Standby`), OTHER_REMEDY);
        return policy.quarantine.max === 0
          ? warning(heldFor('quarantine', group, 'its quarantine.max is 0'), 'Raise removal.quarantine.max.')
          : [];
      }),
  },
];
