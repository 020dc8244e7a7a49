import { DescribeNodegroupCommand, type EKSClient, UpdateNodegroupConfigCommand } from '@aws-sdk/client-eks';
import { isEmpty, type StringMap } from '../basics/collections.js';
import type { Taint } from '../kube/node.js';
import type { Group } from '../machines/group.js';
import { fromEksTaint, toEksTaint } from './eks-taints.js';
import { isNotFound } from './refusal.js';

export interface NodegroupChange {
  putTaints: Taint[];
  removeTaints: Taint[];
  putLabels: StringMap;
  removeLabels: string[];
}

/** EKS refuses an empty block and an empty list. */
function withoutEmpty<Block extends Record<string, object>>(block: Block): Partial<Block> | undefined {
  const filled = Object.entries(block).filter(([, value]) => !isEmpty(value));
  return filled.length > 0 ? (Object.fromEntries(filled) as Partial<Block>) : undefined;
}

export class Nodegroups {
  constructor(
    private readonly eks: Pick<EKSClient, 'send'>,
    private readonly clusterName: string,
  ) {}

  /** The group with what EKS knows about it. A self-managed one, or one that EKS has deleted, comes back as it is. */
  async describe(group: Group): Promise<Group> {
    if (!group.managed) return group;
    try {
      const command = new DescribeNodegroupCommand({ clusterName: this.clusterName, nodegroupName: group.name });
      const {
        status = '',
        taints = [],
        labels = {},
        tags = {},
        instanceTypes,
        nodeRepairConfig,
      } = (await this.eks.send(command)).nodegroup ?? {};
      return {
        ...group,
        instanceTypes: instanceTypes?.length ? instanceTypes : group.instanceTypes,
        nodegroup: { status, taints: taints.map(fromEksTaint), labels, tags, repairs: nodeRepairConfig?.enabled },
      };
    } catch (error) {
      if (isNotFound(error)) return group;
      throw error;
    }
  }

  async update(group: Group, change: NodegroupChange): Promise<void> {
    const command = new UpdateNodegroupConfigCommand({
      clusterName: this.clusterName,
      nodegroupName: group.name,
      taints: withoutEmpty({
        addOrUpdateTaints: change.putTaints.map(toEksTaint),
        removeTaints: change.removeTaints.map(toEksTaint),
      }),
      labels: withoutEmpty({ addOrUpdateLabels: change.putLabels, removeLabels: change.removeLabels }),
    });
    await this.eks.send(command);
  }
}
