import { ACCOUNT, CLUSTER } from '../loopback.js';
import { AwsError } from './error.js';

export const EFFECTS = { NO_SCHEDULE: 'NoSchedule', NO_EXECUTE: 'NoExecute', PREFER_NO_SCHEDULE: 'PreferNoSchedule' };

/** EKS. Methods with a capital letter take and give the SDK's shapes. */
export class EksModel {
  cluster: any = {
    name: CLUSTER,
    status: 'ACTIVE',
    accessConfig: { authenticationMode: 'API' },
    resourcesVpcConfig: { endpointPublicAccess: true, publicAccessCidrs: ['0.0.0.0/0'] },
  };
  accessEntries = ['intake', 'reaper', 'pools'];

  constructor(private readonly autoScaling) {}

  DescribeCluster({ name }) {
    if (name !== this.cluster?.name)
      throw new AwsError('ResourceNotFoundException', `No cluster found for name: ${name}.`, 404);
    return { cluster: this.cluster };
  }

  ListAccessEntries() {
    return { accessEntries: this.accessEntries.map((name) => `arn:aws:iam::${ACCOUNT}:role/${name}`) };
  }

  DescribeAccessEntry({ principalArn }) {
    return { accessEntry: { principalArn, kubernetesGroups: [`node-medic:${principalArn.split('/').at(-1)}`] } };
  }

  DescribeNodegroup({ nodegroupName }) {
    return { nodegroup: { ...this.nodegroup(nodegroupName) } };
  }

  UpdateNodegroupConfig({ nodegroupName, taints, labels }) {
    const nodegroup = this.nodegroup(nodegroupName);
    if (nodegroup.status !== 'ACTIVE')
      throw new AwsError('ResourceInUseException', 'Nodegroup is currently not in Active State', 409);
    const blocks = [taints, labels].filter(Boolean);
    if (
      blocks.length === 0 ||
      [...blocks, ...blocks.flatMap(Object.values)].some((part) => Object.keys(part).length === 0)
    ) {
      throw new AwsError('InvalidParameterException', 'The update has an empty block');
    }
    const { addOrUpdateTaints = [], removeTaints = [] } = taints ?? {};
    if (addOrUpdateTaints.some(({ effect }) => !EFFECTS[effect]))
      throw new AwsError('InvalidParameterException', 'Unknown effect');
    const isNamed = (old) =>
      [...addOrUpdateTaints, ...removeTaints].some(({ key, effect }) => key === old.key && effect === old.effect);
    nodegroup.taints = [...nodegroup.taints.filter((old) => !isNamed(old)), ...addOrUpdateTaints];
    nodegroup.labels = { ...nodegroup.labels, ...labels?.addOrUpdateLabels };
    for (const key of labels?.removeLabels ?? []) delete nodegroup.labels[key];
    return { update: { id: '1', status: 'InProgress' } };
  }

  private nodegroup(name) {
    const nodegroup = this.autoScaling.groups.find((each) => each.name === name)?.nodegroup;
    if (!nodegroup) throw new AwsError('ResourceNotFoundException', `No node group found for name: ${name}.`, 404);
    return nodegroup;
  }
}
