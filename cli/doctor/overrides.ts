import type { Container } from 'kubernetes-types/core/v1.js';
import { groupBy } from '../../shared/basics/collections.js';
import { nameSome } from '../../shared/basics/text.js';
import { nodePoolOf, otherManager } from '../../shared/kube/node.js';
import { NODE_POOL_LABEL } from '../../shared/names/keys.js';
import { type Check, warning } from './check.js';

const isRepairingKarpenter = ({ image = '', env = [], args = [] }: Container): boolean =>
  image.includes('karpenter') &&
  [...env.map(({ value = '' }) => value), ...args].some((setting) => /\bNodeRepair=true\b/i.test(setting));

/** What can end a node, and its jobs, while we are waiting for them. */
export const OVERRIDE_CHECKS: Check[] = [
  {
    name: 'EksNodeRepair',
    run: async ({ groups }) =>
      (await groups)
        .filter(({ nodegroup }) => nodegroup?.repairs)
        .map(({ name }) =>
          warning(
            `EKS node repair is on for group ${name}. It replaces an unhealthy node after 30 minutes, or 10 for a GPU fault, even one that we wait for, reboot or keep.`,
            "If node-medic should decide, turn the node group's nodeRepairConfig off, and add health.conditions.",
          ),
        ),
  },
  {
    name: 'KarpenterExpiry',
    async run({ nodeClaims }) {
      const expiring = (await nodeClaims).filter(({ spec }) => (spec?.expireAfter ?? 'Never') !== 'Never');
      const byPool = groupBy(expiring, ({ metadata }) => metadata.labels?.[NODE_POOL_LABEL]);
      return [...byPool].flatMap(([pool, [claim]]) => {
        if (!pool || !claim?.spec) return [];
        const { expireAfter, terminationGracePeriod: grace } = claim.spec;
        const force = grace ? ` After ${grace} more it deletes protected pods too.` : '';
        return warning(
          `Karpenter drains a node of NodePool ${pool} when it is ${expireAfter} old, even one whose jobs we wait for.${force}`,
          "Set the NodePool's expireAfter to Never (Auto Mode allows 21 days at most), or give long jobs the annotation karpenter.sh/do-not-disrupt.",
        );
      });
    },
  },
  {
    name: 'KarpenterRepair',
    async run({ config, deployments, nodes }) {
      if (!config.removal.karpenter) return [];
      const problems = (await deployments)
        .filter(({ spec }) => spec?.replicas !== 0 && spec?.template.spec?.containers.some(isRepairingKarpenter))
        .map(({ metadata }) =>
          warning(
            `Karpenter (${metadata?.namespace}/${metadata?.name}) has node repair on. It forces out a node that is not Ready, and before version 1.15 any unhealthy node that we hold.`,
            'If node-medic should decide, turn its feature gate NodeRepair off, and add health.conditions.',
          ),
        );
      const autoPools = (await nodes).flatMap(
        (node) => (otherManager(node) === 'EKS Auto Mode' && nodePoolOf(node)) || [],
      );
      if (autoPools.length === 0) return problems;
      const message = `EKS Auto Mode repairs the nodes of NodePool ${nameSome([...new Set(autoPools)])} itself, and may end an unhealthy one that we hold.`;
      return [
        ...problems,
        warning(message, 'That cannot be turned off. Run jobs that must not be cut short elsewhere.'),
      ];
    },
  },
];
