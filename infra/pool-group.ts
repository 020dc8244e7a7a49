import {
  CustomResource,
  Duration,
  type IResolvable,
  Lazy,
  RemovalPolicy,
  Stack,
  Token,
  Validations,
} from 'aws-cdk-lib';
import { CfnNodegroup } from 'aws-cdk-lib/aws-eks';
import { ManagedPolicy, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import type { IFunction } from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import { toEksTaint } from '../shared/aws/eks-taints.js';
import { isEmpty } from '../shared/basics/collections.js';
import { isInStack, poolShape } from '../shared/config/pool-shape.js';
import type { Pool } from '../shared/config/schema.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';

const NODE_POLICIES = ['AmazonEKSWorkerNodePolicy', 'AmazonEKS_CNI_Policy', 'AmazonEC2ContainerRegistryPullOnly'];

const ACCELERATORS: [families: RegExp, accelerator: string][] = [
  [/^(p\d|gr?\d(?!ad))/, 'NVIDIA'],
  [/^(inf|trn)\d/, 'NEURON'],
];

/** Amazon Linux 2023 for the processor and accelerator that the instance family's name gives away. */
export function amiTypeFor(instanceType: string): string {
  const isArm = /^(a1|[a-z]+\d+g[a-z]*)[.-]/.test(instanceType);
  const [, accelerator = 'STANDARD'] = ACCELERATORS.find(([families]) => families.test(instanceType)) ?? [];
  return `AL2023_${isArm ? 'ARM_64' : 'x86_64'}_${accelerator}`;
}

export interface PoolGroupProps {
  cluster: string;
  pool: Pool;
  create: NonNullable<Pool['create']>;
  subnets: string[];
  poolsFunction: IFunction;
}

/** A managed node group for a pool with `create`. It outlives the stack, because jobs may be running on it. */
export class PoolGroup extends Construct {
  constructor(scope: Construct, props: PoolGroupProps) {
    super(scope, `Pool-${props.pool.name}`);
    const { cluster, pool, create, subnets } = props;
    const { instanceTypes, size = 1, capacityType, diskSize } = create;
    const shape = poolShape(pool);
    const taints = shape.taints.filter(isInStack);
    const settings = {
      clusterName: cluster,
      nodegroupName: pool.name,
      nodeRole: create.nodeRole ?? this.nodeRole().roleArn,
      subnets,
      instanceTypes,
      amiType: create.amiType ?? amiTypeFor(instanceTypes[0] ?? ''),
      capacityType,
      diskSize,
      taints: taints.length > 0 ? taints.map(toEksTaint) : undefined,
      labels: isEmpty(shape.labels) ? undefined : shape.labels,
    };
    const group = new CfnNodegroup(this, 'Group', settings);
    const allSettings = Lazy.any({ produce: () => ({ ...settings, tags: group.tags.renderTags() }) });
    group.scalingConfig = pool.onDemand
      ? this.presentSizes(props, pool.onDemand, allSettings)
      : { minSize: size, maxSize: size * 2, desiredSize: size };
    group.applyRemovalPolicy(RemovalPolicy.RETAIN);
  }

  /** Reads the group's current size whenever its settings change, so that a deployment never sets an old size. */
  private presentSizes(
    { pool, create, poolsFunction }: PoolGroupProps,
    { min, max }: NonNullable<Pool['onDemand']>,
    settings: IResolvable,
  ): CfnNodegroup.ScalingConfigProperty {
    const sizes = new CustomResource(this, 'Size', {
      resourceType: 'Custom::NodeMedicPoolSize',
      serviceToken: poolsFunction.functionArn,
      serviceTimeout: Duration.seconds(TIMEOUT_SECONDS.pools + 60),
      // There is nothing to delete, and after a rollback the function may be one that would not answer.
      removalPolicy: RemovalPolicy.RETAIN,
      properties: { Group: pool.name, Initial: create.size ?? 0, Min: min, Max: max, Settings: settings },
    });
    sizes.node.addDependency(poolsFunction);
    return {
      minSize: min,
      maxSize: Token.asNumber(sizes.getAtt('MaxSize')),
      desiredSize: Token.asNumber(sizes.getAtt('DesiredSize')),
    };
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
