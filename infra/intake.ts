import { Duration } from 'aws-cdk-lib';
import { Rule, type RuleProps } from 'aws-cdk-lib/aws-events';
import { SqsQueue } from 'aws-cdk-lib/aws-events-targets';
import { SqsEventSource } from 'aws-cdk-lib/aws-lambda-event-sources';
import type { Topic } from 'aws-cdk-lib/aws-sns';
import { SqsSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { isEmpty } from '../shared/basics/collections.js';
import { allGateNames } from '../shared/config/policy.js';
import { MAX_BYTES } from '../shared/input/limits.js';
import { NODE_GATE, NODE_HEALTHY, NODE_UNHEALTHY } from '../shared/names/events.js';
import { QUEUE } from '../shared/names/functions.js';
import { AWS_SIGNALS } from '../shared/signals/aws-signals.js';
import type { StackContext } from './context.js';
import { MedicFunction } from './medic-function.js';
import { createTopic } from './topics.js';

/** The queue of health events, the rules that fill it and the function that empties it. */
export class Intake extends MedicFunction {
  readonly deadLetterQueue: Queue;
  /** Where Alertmanager sends, if `health.alerts` has a rule. */
  readonly alertmanagerTopic?: Topic;

  constructor(scope: Construct, context: StackContext) {
    super(scope, 'intake', context);
    this.grantAccessAs('intake');
    this.keepActive({ Records: [] });

    // Older queues default to 256 KiB. Alertmanager's largest message exceeds that once SNS has wrapped it.
    const common = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true, maxMessageSizeBytes: MAX_BYTES.event };
    this.deadLetterQueue = new Queue(this, 'DeadLetters', { ...common, retentionPeriod: Duration.days(14) });
    const queue = new Queue(this, 'Queue', {
      ...common,
      visibilityTimeout: Duration.seconds(QUEUE.visibilitySeconds),
      deadLetterQueue: { queue: this.deadLetterQueue, maxReceiveCount: QUEUE.maxReceiveCount },
    });
    // A larger batch needs a batching window, which would delay every event by a second.
    this.function.addEventSource(
      new SqsEventSource(queue, { batchSize: 10, maxConcurrency: 4, reportBatchItemFailures: true }),
    );

    const subscribe = (id: string, props: RuleProps): Rule =>
      new Rule(this, id, { ...props, targets: [new SqsQueue(queue, { deadLetterQueue: this.deadLetterQueue })] });
    subscribe('Checkers', { eventBus: context.bus, eventPattern: { detailType: [NODE_UNHEALTHY, NODE_HEALTHY] } });
    if (allGateNames(context.config).length > 0)
      subscribe('Gates', { eventBus: context.bus, eventPattern: { detailType: [NODE_GATE] } });
    for (const { id, source, detailType, filter } of AWS_SIGNALS) {
      const detail = filter(context.config.health);
      if (detail)
        subscribe(id, {
          eventPattern: { source: [source], detailType: [detailType], detail: isEmpty(detail) ? undefined : detail },
        });
    }
    if (context.config.health.alerts.length > 0) {
      this.alertmanagerTopic = createTopic(this, 'AlertmanagerTopic');
      // With raw delivery, whoever may publish could pose as AWS. SNS's envelope says where a message came from.
      this.alertmanagerTopic.addSubscription(new SqsSubscription(queue, { deadLetterQueue: this.deadLetterQueue }));
    }
  }
}
