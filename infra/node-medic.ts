import { Annotations, CfnOutput, Fn, Stack } from 'aws-cdk-lib';
import { Alarm } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections } from 'aws-cdk-lib/aws-ec2';
import { EventBus, type IEventBus, Rule } from 'aws-cdk-lib/aws-events';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { EventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import { type ITopic, Topic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { hasPoolsFunction, hasWebhook } from '../shared/config/policy.js';
import { NODE_GATE, NODE_HEALTHY, NODE_UNHEALTHY } from '../shared/names/events.js';
import { busName } from '../shared/names/keys.js';
import { Admission } from './admission.js';
import { deliverConfig } from './config-delivery.js';
import type { StackContext } from './context.js';
import { Installer } from './installer.js';
import { Intake } from './intake.js';
import { MedicMetrics } from './metrics.js';
import { Monitoring } from './monitoring.js';
import { placeFunctions } from './placement.js';
import { PoolGroup } from './pool-group.js';
import { configOfProps, type NodeMedicProps } from './props.js';
import { Sweeper } from './sweeper.js';
import { createTopic } from './topics.js';

/** The whole of node-medic for one existing EKS cluster. */
export class NodeMedic extends MedicMetrics {
  readonly clusterName: string;
  /** Where checkers report, and where node-medic publishes what it does. */
  readonly bus: IEventBus;
  readonly deadLetterQueue: IQueue;
  readonly alarmTopic: ITopic;
  /** Where notices go, if `notices` is on. */
  readonly noticeTopic?: ITopic;
  /** Where Alertmanager sends, if `health.alerts` has a rule. Whoever may publish to it can get nodes replaced. */
  readonly alertmanagerTopic?: ITopic;
  /** The functions' security groups, if `vpc` is given. */
  readonly connections?: Connections;
  /** The installer's run, unless `installer` is false. Make it depend on whatever lets it reach the cluster. */
  readonly installation?: Construct;

  constructor(scope: Construct, id: string, props: NodeMedicProps) {
    super(scope, id);
    const config = configOfProps(props, () => this.node.path);
    const { cluster } = props;
    this.clusterName = cluster;
    this.bus = new EventBus(this, 'Bus', { eventBusName: busName(cluster) });

    const { vpcConfig, connections, prerequisites = [] } = placeFunctions(this, props, config);
    this.connections = connections;
    if (config.notices === true) this.noticeTopic = createTopic(this, 'NoticeTopic');
    else if (config.notices) this.noticeTopic = Topic.fromTopicArn(this, 'NoticeTopic', config.notices);
    const context: StackContext = {
      cluster,
      config,
      vpcConfig,
      // AWS emulators cannot resolve a reference to a bus.
      bus: EventBus.fromEventBusName(this, 'BusByName', busName(cluster)),
      noticeTopicArn: this.noticeTopic?.topicArn,
      ...deliverConfig(this, cluster, config),
    };

    const intake = new Intake(this, context);
    this.deadLetterQueue = intake.deadLetterQueue;
    this.alertmanagerTopic = intake.alertmanagerTopic;
    const reaper = new Sweeper(this, 'reaper', context);
    const pools = hasPoolsFunction(config) ? new Sweeper(this, 'pools', context) : undefined;
    const sweepers = pools ? [reaper, pools] : [reaper];
    const admission = hasWebhook(config) ? new Admission(this, context) : undefined;
    this.installation = config.installer ? new Installer(this, context, admission).resource : undefined;
    this.installation?.node.addDependency(...prerequisites);
    this.startAfter(this.bus);
    // Nothing runs before its roles are in the cluster, and on deletion all stops before the installer releases nodes.
    if (this.installation) {
      this.startAfter(this.installation);
      // In an upgrade the triggers exist already, so the new code itself has to wait for its new roles.
      for (const each of [intake, ...sweepers]) each.function.node.addDependency(this.installation);
    }

    for (const pool of config.pools) {
      const { create } = pool;
      if (!create || !pools) continue;
      if (config.dryRun || pool.dryRun)
        Annotations.of(this).addWarningV2(
          'node-medic:createInDryRun',
          `dryRun does not stop the stack from creating the group of pool ${pool.name}.`,
        );
      const subnets = create.subnets ?? vpcConfig?.subnetIds ?? [];
      const group = new PoolGroup(this, { cluster, pool, create, subnets, poolsFunction: pools.function });
      // A rollback keeps the group, so the step that is most likely to fail comes first.
      if (this.installation) group.node.addDependency(this.installation);
    }

    const topic = config.alarmTopicArn
      ? Topic.fromTopicArn(this, 'AlarmTopic', config.alarmTopicArn)
      : props.alarmTopic;
    const monitoring = new Monitoring(this, context, this, topic);
    this.alarmTopic = monitoring.topic;
    // The alarms come last and go first, so that neither creating nor deleting the stack sets one off.
    for (const child of monitoring.node.children)
      if (child instanceof Alarm) child.node.addDependency(...sweepers.map(({ schedule }) => schedule));
    this.addOutputs({
      BusName: busName(cluster),
      AlarmTopicArn: this.alarmTopic.topicArn,
      DeadLetterQueueUrl: this.deadLetterQueue.queueUrl,
      NoticeTopicArn: this.noticeTopic?.topicArn,
      AlertmanagerTopicArn: this.alertmanagerTopic?.topicArn,
      WebhookHost: admission && Fn.parseDomainName(admission.url),
      WebhookSecretArn: admission?.secret.secretArn,
    });
  }

  /** Lets a checker send `Node Unhealthy` and `Node Healthy`, and nothing else. Whoever has this can get nodes replaced. */
  grantReport(grantee: IGrantable): Grant {
    return this.grantPut(grantee, [NODE_UNHEALTHY, NODE_HEALTHY]);
  }

  /** Lets a gate's owner send `Node Gate`, and nothing else. Whoever has this can answer every gate, on every node. */
  grantAnswerGates(grantee: IGrantable): Grant {
    return this.grantPut(grantee, [NODE_GATE]);
  }

  private grantPut(grantee: IGrantable, detailTypes: string[]): Grant {
    const conditions = { 'ForAllValues:StringEquals': { 'events:detail-type': detailTypes } };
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
  private addOutputs(outputs: Record<string, string | undefined>): void {
    const stack = Stack.of(this);
    for (const [name, value] of Object.entries(outputs))
      if (value) new CfnOutput(stack.node.tryFindChild(name) ? this : stack, name, { value });
  }
}
