import { ArnFormat, CfnJson, Stack, Token, Validations } from 'aws-cdk-lib';
import { PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { groupBy } from '../shared/basics/collections.js';
import { claimTagKeys } from '../shared/config/policy.js';
import { NODE_DECISION, NODE_HISTORY, POOL_DECISION, WAKE } from '../shared/names/events.js';
import { busName, clusterTag, PRODUCT } from '../shared/names/keys.js';
import type { StackContext } from './context.js';

type Reach =
  'cluster' | 'nodegroups' | 'bus' | 'notices' | 'account' | 'groupTags' | 'groups' | 'instances' | 'instanceTags';

function reachOf(action: string): Reach {
  if (action.startsWith('eks:')) return action === 'eks:DescribeCluster' ? 'cluster' : 'nodegroups';
  if (action.startsWith('events:')) return 'bus';
  if (action.startsWith('sns:')) return 'notices';
  if (/^ec2:.*Tags$/.test(action)) return 'instanceTags';
  if (action.startsWith('ec2:')) return 'instances';
  if (action.startsWith('autoscaling:Describe')) return 'account';
  return action.endsWith('Tags') ? 'groupTags' : 'groups';
}

/** CloudFormation takes no token in a key, so a cluster name that is only known at deployment needs CfnJson. */
function ownedByCluster(scope: Construct, cluster: string, service: 'autoscaling' | 'aws'): unknown {
  const id = service === 'aws' ? 'InstanceClusterTag' : 'ClusterTag';
  const condition = { [`${service}:ResourceTag/${clusterTag(cluster)}`]: 'owned' };
  return Token.isUnresolved(cluster)
    ? (scope.node.tryFindChild(id) ?? new CfnJson(scope, id, { value: condition }))
    : condition;
}

/** Each action with the narrowest resources and conditions that AWS offers for it. */
export function statementsFor(
  scope: Construct,
  context: Pick<StackContext, 'cluster' | 'config' | 'noticeTopicArn'>,
  actions: readonly string[],
): PolicyStatement[] {
  const { cluster, noticeTopicArn } = context;
  const arn = (
    service: string,
    resource: string,
    resourceName: string,
    arnFormat = ArnFormat.SLASH_RESOURCE_NAME,
  ): string[] => [Stack.of(scope).formatArn({ service, resource, resourceName, arnFormat })];
  const groups = (): { resources: string[]; conditions: Record<string, unknown> } => ({
    resources: arn('autoscaling', 'autoScalingGroup', '*:autoScalingGroupName/*', ArnFormat.COLON_RESOURCE_NAME),
    conditions: { StringEquals: ownedByCluster(scope, cluster, 'autoscaling') },
  });
  const limits: Record<Reach, () => { resources: string[]; conditions?: Record<string, unknown> }> = {
    cluster: () => ({ resources: arn('eks', 'cluster', cluster) }),
    nodegroups: () => ({ resources: arn('eks', 'nodegroup', `${cluster}/*`) }),
    bus: () => ({
      resources: arn('events', 'event-bus', busName(cluster)),
      conditions: {
        'ForAllValues:StringEquals': {
          'events:source': [PRODUCT],
          'events:detail-type': [WAKE, NODE_DECISION, NODE_HISTORY, POOL_DECISION],
        },
      },
    }),
    notices: () => ({ resources: noticeTopicArn ? [noticeTopicArn] : [] }),
    account: () => ({ resources: ['*'] }),
    groups,
    instances: () => ({
      resources: arn('ec2', 'instance', '*'),
      conditions: { StringEquals: ownedByCluster(scope, cluster, 'aws') },
    }),
    instanceTags: () => ({
      resources: arn('ec2', 'instance', '*'),
      conditions: {
        StringEquals: ownedByCluster(scope, cluster, 'aws'),
        'ForAllValues:StringEquals': { 'aws:TagKeys': claimTagKeys(context.config) },
        // DeleteTags with no key deletes every tag, and ForAllValues alone would let it.
        Null: { 'aws:TagKeys': 'false' },
      },
    }),
    groupTags: () => ({
      ...groups(),
      conditions: {
        ...groups().conditions,
        'ForAllValues:StringNotLike': { 'aws:TagKeys': [clusterTag('*'), 'eks:*'] },
      },
    }),
  };
  return [...groupBy(actions, reachOf)].map(
    ([reach, members]) => new PolicyStatement({ actions: members, ...limits[reach]() }),
  );
}

/** A topic that we only know by its ARN may have any key, so the right is limited by what the key is used for. */
export const topicKeyStatement = (topicArn: string): PolicyStatement =>
  new PolicyStatement({
    actions: ['kms:Decrypt', 'kms:GenerateDataKey'],
    resources: ['*'],
    conditions: { StringEquals: { 'kms:EncryptionContext:aws:sns:topicArn': topicArn } },
  });

/** What Lambda needs in order to attach a function to a VPC. None of it can be limited by resource. */
export const vpcStatement = (): PolicyStatement =>
  new PolicyStatement({
    actions: [
      'CreateNetworkInterface',
      'DescribeNetworkInterfaces',
      'DescribeSubnets',
      'DeleteNetworkInterface',
      'AssignPrivateIpAddresses',
      'UnassignPrivateIpAddresses',
    ].map((action) => `ec2:${action}`),
    resources: ['*'],
  });

/** For cdk-nag, which names each wildcard by its ARN with the stack's tokens spelt out. */
export function acknowledgeWildcards(role: Construct, cluster: string): void {
  const stack = Stack.of(role);
  const spell = (value: string): string => {
    const resolved = stack.resolve(value);
    return typeof resolved === 'string' ? resolved : `<${resolved.Ref}>`;
  };
  const prefix = (service: string): string =>
    `arn:${spell(stack.partition)}:${service}:${spell(stack.region)}:${spell(stack.account)}`;
  const reasons = {
    '*': 'Describe calls of Auto Scaling, the network interfaces of a function in a VPC and the unknown key of a given topic cannot be limited by resource.',
    [`${prefix('autoscaling')}:autoScalingGroup:*:autoScalingGroupName/*`]:
      "Groups come and go, so they are limited by the cluster's tag.",
    [`${prefix('ec2')}:instance/*`]: "Instances come and go, so they are limited by the cluster's tag.",
    [`${prefix('eks')}:nodegroup/${spell(cluster)}/*`]: 'Node groups come and go; all of these are in the one cluster.',
  };
  for (const [resource, reason] of Object.entries(reasons))
    Validations.of(role).acknowledge({ id: `AwsSolutions-IAM5[Resource::${resource}]`, reason });
}
