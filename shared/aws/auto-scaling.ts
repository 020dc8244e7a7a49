import {
  AutoScalingClient,
  type AutoScalingGroup,
  CompleteLifecycleActionCommand,
  CreateOrUpdateTagsCommand,
  DeleteLifecycleHookCommand,
  DeleteTagsCommand,
  DescribeInstanceRefreshesCommand,
  DescribeLifecycleHooksCommand,
  DescribeScalingActivitiesCommand,
  EnterStandbyCommand,
  ExitStandbyCommand,
  type Filter,
  PutLifecycleHookCommand,
  paginateDescribeAutoScalingGroups,
  paginateDescribeWarmPool,
  RecordLifecycleActionHeartbeatCommand,
  SetDesiredCapacityCommand,
  TerminateInstanceInAutoScalingGroupCommand,
} from '@aws-sdk/client-auto-scaling';
import { chunks, type StringMap } from '../basics/collections.js';
import type { Group } from '../machines/group.js';
import { isOwnedBy } from '../machines/group.js';
import type { Machine } from '../machines/machine.js';
import type { Provider } from '../machines/provider.js';
import { clusterTag, LIFECYCLE_HOOK } from '../names/keys.js';
import { type AwsOptions, type ClientPair, clientPair } from './connect.js';
import { expectingRefusal } from './refusal.js';
import { toGroup } from './to-group.js';

const TAGS_PER_CALL = 25;
/** If the reaper stops, an instance waits only this long for it. */
const HOOK_TIMEOUT_SECONDS = 300;
const ACTIVE_REFRESH = ['Pending', 'InProgress', 'Baking', 'Cancelling', 'RollbackInProgress'];

const hookOf = (group: Group) => ({ AutoScalingGroupName: group.id, LifecycleHookName: LIFECYCLE_HOOK });

const tagOf = (group: Group, Key: string) => ({ ResourceId: group.id, ResourceType: 'auto-scaling-group', Key });

type AutoScalingClients = ClientPair<AutoScalingClient>;

export const autoScalingClients = (options: AwsOptions): AutoScalingClients => clientPair(AutoScalingClient, options);

export class AutoScaling implements Provider {
  constructor(
    private readonly clients: AutoScalingClients,
    private readonly cluster: string,
  ) {}

  /** The groups that carry the cluster's tag. */
  async clusterGroups({ withWarmPools = false } = {}): Promise<Group[]> {
    const groups: Group[] = [];
    for await (const raw of this.describeTagged())
      groups.push(toGroup(withWarmPools ? await this.withWarmPool(raw) : raw));
    return groups.filter((group) => isOwnedBy(this.cluster, group));
  }

  /** Every group of the account in this Region. */
  async allGroups(): Promise<Group[]> {
    const groups: Group[] = [];
    for await (const raw of this.describe()) groups.push(toGroup(raw));
    return groups;
  }

  /** The groups that have the cluster's tag with any value, as AWS describes them. */
  describeTagged(): AsyncGenerator<AutoScalingGroup> {
    return this.describe([{ Name: 'tag-key', Values: [clusterTag(this.cluster)] }]);
  }

  async isRefreshing(group: Group): Promise<boolean> {
    const command = new DescribeInstanceRefreshesCommand({ AutoScalingGroupName: group.id });
    const { InstanceRefreshes = [] } = await this.clients.retrying.send(command);
    return InstanceRefreshes.some(({ Status }) => ACTIVE_REFRESH.includes(Status ?? ''));
  }

  /** Why the group's latest launch failed, if it did. */
  async launchFailure(group: Group): Promise<string | undefined> {
    const command = new DescribeScalingActivitiesCommand({ AutoScalingGroupName: group.id, MaxRecords: 10 });
    const { Activities = [] } = await this.clients.retrying.send(command);
    const latest = Activities.find(({ Description = '' }) => !Description.startsWith('Terminating'));
    return latest?.StatusCode === 'Failed' || latest?.StatusCode === 'Cancelled'
      ? (latest.StatusMessage ?? 'no cause given')
      : undefined;
  }

  async remove({ id }: Machine, { shrink }: { shrink: boolean }): Promise<'removed' | 'atMinimum'> {
    const command = new TerminateInstanceInAutoScalingGroupCommand({
      InstanceId: id,
      ShouldDecrementDesiredCapacity: shrink,
    });
    const refusal = await expectingRefusal(this.clients.singleShot.send(command), 'gone', 'atMinimum');
    return refusal === 'atMinimum' ? refusal : 'removed';
  }

  /** With `shrink` nothing is launched in its place. */
  async enterStandby(group: Group, instanceId: string, { shrink }: { shrink: boolean }): Promise<void> {
    const input = { AutoScalingGroupName: group.id, InstanceIds: [instanceId], ShouldDecrementDesiredCapacity: shrink };
    await this.clients.singleShot.send(new EnterStandbyCommand(input));
  }

  async exitStandby(group: Group, instanceId: string): Promise<void> {
    await this.clients.singleShot.send(
      new ExitStandbyCommand({ AutoScalingGroupName: group.id, InstanceIds: [instanceId] }),
    );
  }

  async setDesired(group: Group, DesiredCapacity: number): Promise<void> {
    await this.clients.singleShot.send(
      new SetDesiredCapacityCommand({ AutoScalingGroupName: group.id, DesiredCapacity }),
    );
  }

  async putTags(group: Group, tags: StringMap): Promise<void> {
    const all = Object.entries(tags).map(([key, Value]) => ({
      ...tagOf(group, key),
      Value,
      PropagateAtLaunch: group.propagatedTags?.includes(key) ?? false,
    }));
    for (const Tags of chunks(all, TAGS_PER_CALL))
      await this.clients.retrying.send(new CreateOrUpdateTagsCommand({ Tags }));
  }

  async deleteTags(group: Group, keys: readonly string[]): Promise<void> {
    const all = keys.map((key) => tagOf(group, key));
    for (const Tags of chunks(all, TAGS_PER_CALL)) await this.clients.retrying.send(new DeleteTagsCommand({ Tags }));
  }

  async hasHook(group: Group): Promise<boolean> {
    const command = new DescribeLifecycleHooksCommand({ AutoScalingGroupName: group.id });
    const { LifecycleHooks = [] } = await this.clients.retrying.send(command);
    return LifecycleHooks.some(({ LifecycleHookName }) => LifecycleHookName === LIFECYCLE_HOOK);
  }

  async putHook(group: Group): Promise<void> {
    const command = new PutLifecycleHookCommand({
      ...hookOf(group),
      LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
      HeartbeatTimeout: HOOK_TIMEOUT_SECONDS,
      // ABANDON would skip the group's other hooks.
      DefaultResult: 'CONTINUE',
    });
    await this.clients.retrying.send(command);
  }

  async deleteHook(group: Group): Promise<void> {
    await this.clients.retrying.send(new DeleteLifecycleHookCommand(hookOf(group)));
  }

  async heartbeat(group: Group, InstanceId: string): Promise<void> {
    const command = new RecordLifecycleActionHeartbeatCommand({ ...hookOf(group), InstanceId });
    await expectingRefusal(this.clients.retrying.send(command), 'noLifecycleAction');
  }

  async completeHook(group: Group, InstanceId: string, LifecycleHookName = LIFECYCLE_HOOK): Promise<void> {
    const command = new CompleteLifecycleActionCommand({
      AutoScalingGroupName: group.id,
      LifecycleHookName,
      InstanceId,
      LifecycleActionResult: 'CONTINUE',
    });
    await expectingRefusal(this.clients.retrying.send(command), 'noLifecycleAction');
  }

  private async *describe(Filters?: Filter[]): AsyncGenerator<AutoScalingGroup> {
    const pages = paginateDescribeAutoScalingGroups({ client: this.clients.retrying, pageSize: 100 }, { Filters });
    for await (const { AutoScalingGroups = [] } of pages) yield* AutoScalingGroups;
  }

  /** A group does not list the instances that a scale-in returns to its warm pool, though their nodes may still run pods. */
  private async withWarmPool(raw: AutoScalingGroup): Promise<AutoScalingGroup> {
    if (!raw.WarmPoolConfiguration?.InstanceReusePolicy?.ReuseOnScaleIn) return raw;
    const { AutoScalingGroupName } = raw;
    const Instances = [...(raw.Instances ?? [])];
    for await (const page of paginateDescribeWarmPool({ client: this.clients.retrying }, { AutoScalingGroupName }))
      Instances.push(...(page.Instances ?? []));
    return { ...raw, Instances };
  }
}
