import { Stack } from 'aws-cdk-lib';
import { statementsFor } from '../../infra/permissions.js';
import type { StringMap } from '../../shared/basics/collections.js';
import { accessOf, type ClusterFunction, installerActions } from '../../shared/install/access.js';
import type { ClusterConfig } from '../../shared/run/runtime.js';
import type { Machine } from '../cluster/machine.js';
import { ACCOUNT, CLUSTER, REGION } from '../loopback.js';
import { groupArn } from './describe.js';
import { AwsError } from './error.js';
import type { Fleet } from './fleet.js';
import { type AccessRequest, allows, namesAction, type Statement } from './policy.js';
import { noticeTopicOf } from './sns.js';

/** The fields by which a call names what it touches. */
export interface AwsInput {
  AutoScalingGroupName?: string;
  InstanceId?: string;
  InstanceIds?: string[];
  Resources?: string[];
  Tags?: { ResourceId?: string; Key: string; Value?: string }[];
  Entries?: { EventBusName: string; Source: string; DetailType: string }[];
  TopicArn?: string;
  name?: string;
  nodegroupName?: string;
}

const synthesized = new Map<string, Statement[]>();

/** A function's policy as the stack writes it. Synthesizing takes milliseconds, so each is kept. */
export function policyOf(who: string, config: ClusterConfig): Statement[] {
  const actions = who === 'installer' ? installerActions(config) : accessOf(who as ClusterFunction, config).aws;
  const key = JSON.stringify([actions, config.notices, config.pools]);
  if (!synthesized.has(key)) {
    const stack = new Stack(undefined, 'Sandbox', { env: { account: ACCOUNT, region: REGION } });
    const setting = { cluster: CLUSTER, config, noticeTopicArn: noticeTopicOf(config) };
    const statements = statementsFor(stack, setting, actions).map((statement) => statement.toStatementJson());
    synthesized.set(key, JSON.parse(JSON.stringify(stack.resolve(statements)), deployed));
  }
  return synthesized.get(key) ?? [];
}

/** Fills in what CloudFormation would. */
function deployed(_key: string, value: { Ref?: string; 'Fn::Join'?: [string, string[]] } | null): unknown {
  if (value?.Ref === 'AWS::Partition') return 'aws';
  return value?.['Fn::Join']?.[1].join(value['Fn::Join'][0]) ?? value;
}

const arn = (service: string, resource: string): string => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;

function tagContext(service: string, resourceTags: StringMap, { Tags = [] }: AwsInput): AccessRequest['context'] {
  const context: AccessRequest['context'] = { 'aws:TagKeys': Tags.map(({ Key }) => Key) };
  for (const { Key, Value = '' } of Tags) context[`aws:RequestTag/${Key}`] = Value;
  for (const [key, value] of Object.entries(resourceTags))
    for (const prefix of ['aws', service]) context[`${prefix}:ResourceTag/${key}`] = value;
  return context;
}

/** IAM: it checks each call's action, resources and condition keys against the policy of the function that makes it. */
export class IamModel {
  private readonly policies = new Map<string, Statement[]>();

  constructor(
    private readonly config: ClusterConfig,
    private readonly fleet: Fleet,
    private readonly machines: () => Machine[],
  ) {}

  authorize(who: string, action: string, input: AwsInput): void {
    if (who === 'admin') return;
    const policy = this.policies.get(who) ?? policyOf(who, this.config);
    this.policies.set(who, policy);
    const refused = policy.some((statement) => namesAction(statement, action))
      ? this.requestsOf(action, input).find((request) => !allows(policy, action, request))
      : { resource: '*' };
    if (!refused) return;
    const message = `${who} is not authorized to perform: ${action} on resource: ${refused.resource}`;
    throw new AwsError(action.startsWith('ec2:') ? 'UnauthorizedOperation' : 'AccessDenied', message, 403);
  }

  /** A group or an instance that has gone makes no request, so the service gets to say that it is not found. */
  private requestsOf(action: string, input: AwsInput): AccessRequest[] {
    const { Entries, TopicArn, name = CLUSTER, nodegroupName } = input;
    if (Entries) {
      return Entries.map(({ EventBusName, Source, DetailType }) => ({
        resource: arn('events', `event-bus/${EventBusName}`),
        context: { 'events:source': Source, 'events:detail-type': DetailType },
      }));
    }
    if (TopicArn) return [{ resource: TopicArn }];
    if (nodegroupName) return [{ resource: arn('eks', `nodegroup/${CLUSTER}/${nodegroupName}/0`) }];
    if (action.startsWith('eks:')) return [{ resource: arn('eks', `cluster/${name}`) }];
    if (action.includes(':Describe')) return [{ resource: '*' }];
    return action.startsWith('ec2:') ? this.instanceRequests(input) : this.groupRequests(input);
  }

  private instanceRequests(input: AwsInput): AccessRequest[] {
    return this.machines()
      .filter(({ id }) => (input.InstanceIds ?? input.Resources)?.includes(id))
      .map(({ id, tags }) => ({ resource: arn('ec2', `instance/${id}`), context: tagContext('ec2', tags, input) }));
  }

  private groupRequests(input: AwsInput): AccessRequest[] {
    const names = [input.AutoScalingGroupName, ...(input.Tags ?? []).map(({ ResourceId }) => ResourceId)];
    return this.fleet.groups
      .filter(({ id, instances }) => names.includes(id) || instances.some((each) => each.id === input.InstanceId))
      .map((group) => ({ resource: groupArn(group), context: tagContext('autoscaling', group.tags, input) }));
  }
}
