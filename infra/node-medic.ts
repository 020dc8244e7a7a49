import { Annotations, CfnOutput, Fn, Stack } from 'aws-cdk-lib';
import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { EventBus, type IEventBus, Rule } from 'aws-cdk-lib/aws-events';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { EventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { hasPoolsFunction, hasWebhook } from '../shared/config/policy.js';
import { NODE_HEALTHY, NODE_UNHEALTHY } from '../shared/names/events.js';
import { busName } from '../shared/names/keys.js';
import { Admission } from './admission.js';
import { deliverConfig } from './config-delivery.js';
import { Installer } from './installer.js';
import { Intake } from './intake.js';
import { MedicMetrics } from './metrics.js';
import { Monitoring } from './monitoring.js';
import { PoolGroup } from './pool-group.js';
import { configOfProps, type NodeMedicProps } from './props.js';
import type { Setting } from './setting.js';
import { Sweeper } from './sweeper.js';

/** The whole of node-medic for one existing EKS cluster. */
export class NodeMedic extends MedicMetrics {
  readonly clusterName: string;
  /** Where checkers report, and where node-medic publishes what it does. */
  readonly bus: IEventBus;
  readonly deadLetterQueue: IQueue;
  readonly alarmTopic: ITopic;
  /** The functions' security groups, if `vpc` is given. */
  readonly connections?: Connections;
  /** The installer's run, unless `installer` is false. Make it depend on whatever lets it reach the cluster. */
  readonly installation?: Construct;

  constructor(scope: Construct, id: string, props: NodeMedicProps) {
    super(scope, id);
    const config = configOfProps(props, () => this.node.path);
    const { cluster, vpc } = props;
    this.clusterName = cluster;
    this.bus = new EventBus(this, 'Bus', { eventBusName: busName(cluster) });

    const securityGroups =
      vpc &&
      (props.securityGroups ?? [
        new SecurityGroup(this, 'SecurityGroup', { vpc, description: 'node-medic functions' }),
      ]);
    this.connections = securityGroups && new Connections({ securityGroups });
    const subnets = vpc?.selectSubnets(props.vpcSubnets);
    const subnetIds = subnets?.subnetIds ?? config.network?.subnets;
    const securityGroupIds =
      securityGroups?.map(({ securityGroupId }) => securityGroupId) ?? config.network?.securityGroups;
    const setting: Setting = {
      cluster,
      config,
      vpcConfig: subnetIds && { subnetIds, securityGroupIds },
      ...deliverConfig(this, cluster, config),
    };

    // Rules name the bus in plain text, because AWS emulators cannot resolve a reference to one.
    const bus = EventBus.fromEventBusName(this, 'BusByName', busName(cluster));
    const intake = new Intake(this, setting, bus);
    this.deadLetterQueue = intake.deadLetterQueue;
    new Sweeper(this, 'reaper', setting, bus);
    if (hasPoolsFunction(config)) new Sweeper(this, 'pools', setting, bus);
    const admission = hasWebhook(config) ? new Admission(this, setting) : undefined;
    this.startAfter(this.bus);
    // Nothing runs before its roles are in the cluster, and on deletion all stops before the installer releases nodes.
    this.installation = config.installer ? new Installer(this, setting, admission).resource : undefined;
    if (this.installation) this.startAfter(this.installation);
    if (subnets)
      this.installation?.node.addDependency(subnets.internetConnectivityEstablished, ...(securityGroups ?? []));

    for (const pool of config.pools) {
      if (!pool.create) continue;
      if (config.dryRun || pool.dryRun)
        Annotations.of(this).addWarningV2(
          'node-medic:createInDryRun',
          `dryRun does not stop the stack from creating the group of pool ${pool.name}.`,
        );
      const group = new PoolGroup(this, cluster, pool, pool.create, pool.create.subnets ?? subnetIds ?? []);
      // A rollback keeps the group, so the step that is most likely to fail comes first.
      if (this.installation) group.node.addDependency(this.installation);
    }

    const topic = config.alarmTopicArn
      ? Topic.fromTopicArn(this, 'AlarmTopic', config.alarmTopicArn)
      : props.alarmTopic;
    this.alarmTopic = new Monitoring(this, setting, this, topic).topic;
    this.addOutputs({
      BusName: busName(cluster),
      AlarmTopicArn: this.alarmTopic.topicArn,
      DeadLetterQueueUrl: this.deadLetterQueue.queueUrl,
      ...(admission && {
        WebhookHost: Fn.parseDomainName(admission.url),
        WebhookSecretArn: admission.secret.secretArn,
      }),
    });
  }

  /** Lets a checker send `Node Unhealthy` and `Node Healthy`, and nothing else. Whoever has this can get nodes replaced. */
  grantReport(grantee: IGrantable): Grant {
    const conditions = { 'ForAllValues:StringEquals': { 'events:detail-type': [NODE_UNHEALTHY, NODE_HEALTHY] } };
    return Grant.addToPrincipal({
      grantee,
      actions: ['events:PutEvents'],
      resourceArns: [this.bus.eventBusArn],
      conditions,
    });
  }

  private startAfter(resource: Construct): void {
    for (const child of this.node.findAll()) {
      if (child instanceof Rule || child instanceof EventSourceMapping) child.node.addDependency(resource);
    }
  }

  /** The first NodeMedic of a stack gets the plain names that the docs use. */
  private addOutputs(outputs: Record<string, string>): void {
    const stack = Stack.of(this);
    for (const [name, value] of Object.entries(outputs))
      new CfnOutput(stack.node.tryFindChild(name) ? this : stack, name, { value });
  }
}
