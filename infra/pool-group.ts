import { RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import { CfnNodegroup } from 'aws-cdk-lib/aws-eks';
import { ManagedPolicy, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import { toEksTaint } from '../shared/aws/eks-taints.js';
import { isEmpty } from '../shared/basics/collections.js';
import { poolShape } from '../shared/config/pool-shape.js';
import type { Pool } from '../shared/config/schema.js';

const NODE_POLICIES = ['AmazonEKSWorkerNodePolicy', 'AmazonEKS_CNI_Policy', 'AmazonEC2ContainerRegistryPullOnly'];

/** Amazon Linux 2023 for the processor and accelerator that the instance family's name gives away. */
export function amiTypeFor(instanceType: string): string {
  const isArm = /^(a1|[a-z]+\d+g[a-z]*)[.-]/.test(instanceType);
  const accelerator = /^(p\d|gr?\d(?!ad))/.test(instanceType)
    ? 'NVIDIA'
    : /^(inf|trn)\d/.test(instanceType)
      ? 'NEURON'
      : 'STANDARD';
  return `AL2023_${isArm ? 'ARM_64' : 'x86_64'}_${accelerator}`;
}

/** A managed node group for a pool with `create`. It outlives the stack, because jobs may be running on it. */
export class PoolGroup extends Construct {
  constructor(scope: Construct, cluster: string, pool: Pool, create: NonNullable<Pool['create']>, subnets: string[]) {
    super(scope, `Pool-${pool.name}`);
    const { taints, labels } = poolShape(pool);
    const { instanceTypes, size = 1, capacityType, diskSize } = create;
    const group = new CfnNodegroup(this, 'Group', {
      clusterName: cluster,
      nodegroupName: pool.name,
      nodeRole: create.nodeRole ?? this.nodeRole().roleArn,
      subnets,
      instanceTypes,
      amiType: create.amiType ?? amiTypeFor(instanceTypes[0] ?? ''),
      capacityType,
      diskSize,
      // With no desired size in the template, no deployment has one to set the group back to.
      scalingConfig: {
        minSize: pool.onDemand?.min ?? size,
        maxSize: pool.onDemand?.max ?? size * 2,
        desiredSize: pool.onDemand ? create.size : size,
      },
      taints: taints.length > 0 ? taints.map(toEksTaint) : undefined,
      labels: isEmpty(labels) ? undefined : labels,
    });
    group.applyRemovalPolicy(RemovalPolicy.RETAIN);
  }

  private nodeRole(): Role {
    const managedPolicies = NODE_POLICIES.map((name) => ManagedPolicy.fromAwsManagedPolicyName(name));
    const role = new Role(this, 'NodeRole', { assumedBy: new ServicePrincipal('ec2.amazonaws.com'), managedPolicies });
    role.applyRemovalPolicy(RemovalPolicy.RETAIN);
    const partition = Stack.of(this).resolve(Stack.of(this).partition);
    for (const name of NODE_POLICIES) {
      const id = `AwsSolutions-IAM4[Policy::arn:${typeof partition === 'string' ? partition : '<AWS::Partition>'}:iam::aws:policy/${name}]`;
      Validations.of(role).acknowledge({ id, reason: 'EKS prescribes this policy for a node role.' });
    }
    return role;
  }
}
