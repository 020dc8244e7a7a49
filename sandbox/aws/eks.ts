import type * as sdk from '@aws-sdk/client-eks';
import type { Taint } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../shared/basics/time.js';
import { ACCOUNT, CLUSTER } from '../loopback.js';
import type { Timeline } from '../timeline.js';
import { AwsError } from './error.js';
import type { Group, Nodegroup } from './groups.js';

const EFFECTS: Record<string, string> = {
  NO_SCHEDULE: 'NoSchedule',
  NO_EXECUTE: 'NoExecute',
  PREFER_NO_SCHEDULE: 'PreferNoSchedule',
};

export const toNodeTaint = ({ key = '', value, effect }: sdk.Taint): Taint => ({
  key,
  value,
  effect: EFFECTS[effect ?? ''] ?? '',
});

function check({ taints, labels }: sdk.UpdateNodegroupConfigRequest): void {
  const blocks: object[] = [taints, labels].filter((block) => block !== undefined);
  const parts: object[] = [...blocks, ...blocks.flatMap(Object.values)];
  if (blocks.length === 0 || parts.some((part) => Object.keys(part).length === 0))
    throw new AwsError('InvalidParameterException', 'The update has an empty block');
  if (taints?.addOrUpdateTaints?.some((taint) => !toNodeTaint(taint).effect))
    throw new AwsError('InvalidParameterException', 'Unknown effect');
}

function finishUpdate(nodegroup: Nodegroup, { taints, labels }: sdk.UpdateNodegroupConfigRequest): void {
  const { addOrUpdateTaints = [], removeTaints = [] } = taints ?? {};
  const isNamed = (old: sdk.Taint): boolean =>
    [...addOrUpdateTaints, ...removeTaints].some(({ key, effect }) => key === old.key && effect === old.effect);
  nodegroup.taints = [...nodegroup.taints.filter((old) => !isNamed(old)), ...addOrUpdateTaints];
  nodegroup.labels = { ...nodegroup.labels, ...labels?.addOrUpdateLabels };
  for (const key of labels?.removeLabels ?? []) delete nodegroup.labels[key];
  nodegroup.status = 'ACTIVE';
}

/** EKS. Methods with a capital letter take and give the SDK's shapes. */
export class EksModel {
  cluster?: sdk.Cluster = {
    name: CLUSTER,
    status: 'ACTIVE',
    accessConfig: { authenticationMode: 'API' },
    resourcesVpcConfig: { endpointPublicAccess: true, publicAccessCidrs: ['0.0.0.0/0'] },
  };
  accessEntries = ['intake', 'reaper', 'pools'];
  /** How long a node group is `UPDATING` before a change shows. */
  updateTime = 30 * SECOND;
  private readonly updates = new Map<Nodegroup, { request: sdk.UpdateNodegroupConfigRequest; endsAt: number }>();

  constructor(
    private readonly fleet: { groups: Group[] },
    private readonly clock: Timeline,
  ) {}

  tick(): void {
    for (const [nodegroup, { request, endsAt }] of this.updates) {
      if (!this.clock.hasCome(endsAt)) continue;
      this.updates.delete(nodegroup);
      finishUpdate(nodegroup, request);
    }
  }

  DescribeCluster({ name }: sdk.DescribeClusterRequest): sdk.DescribeClusterResponse {
    if (name !== this.cluster?.name)
      throw new AwsError('ResourceNotFoundException', `No cluster found for name: ${name}.`, 404);
    return { cluster: this.cluster };
  }

  ListAccessEntries(): sdk.ListAccessEntriesResponse {
    return { accessEntries: this.accessEntries.map((name) => `arn:aws:iam::${ACCOUNT}:role/${name}`) };
  }

  DescribeAccessEntry({ principalArn }: sdk.DescribeAccessEntryRequest): sdk.DescribeAccessEntryResponse {
    return { accessEntry: { principalArn, kubernetesGroups: [`node-medic:${principalArn?.split('/').at(-1)}`] } };
  }

  DescribeNodegroup({ nodegroupName }: sdk.DescribeNodegroupRequest): { nodegroup: Nodegroup } {
    return { nodegroup: { ...this.nodegroup(nodegroupName) } };
  }

  UpdateNodegroupConfig(request: sdk.UpdateNodegroupConfigRequest): sdk.UpdateNodegroupConfigResponse {
    const nodegroup = this.nodegroup(request.nodegroupName);
    if (nodegroup.status !== 'ACTIVE')
      throw new AwsError('ResourceInUseException', 'Nodegroup is currently not in Active State', 409);
    check(request);
    nodegroup.status = 'UPDATING';
    this.updates.set(nodegroup, { request, endsAt: this.clock.now() + this.updateTime });
    return { update: { id: '1', status: 'InProgress' } };
  }

  private nodegroup(name: string | undefined): Nodegroup {
    const nodegroup = this.fleet.groups.find((each) => each.name === name)?.nodegroup;
    if (!nodegroup) throw new AwsError('ResourceNotFoundException', `No node group found for name: ${name}.`, 404);
    return nodegroup;
  }
}
