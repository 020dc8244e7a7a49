import { Annotations, Aspects, Duration, RemovalPolicy, Stack } from 'aws-cdk-lib';
import { PolicyStatement, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { type ITopic, Topic, TopicPolicy } from 'aws-cdk-lib/aws-sns';
import type { Construct } from 'constructs';
import { AWS_SNS_KEY, CLOUDWATCH } from '../shared/names/aws.js';

const allowCloudWatch = (scope: Construct, actions: string[], resource: string): PolicyStatement =>
  new PolicyStatement({
    principals: [new ServicePrincipal(CLOUDWATCH)],
    actions,
    resources: [resource],
    conditions: { StringEquals: { 'aws:SourceAccount': Stack.of(scope).account } },
  });

/** Opens a topic and its key to this account's alarms, as far as the app defines them. */
export function admitAlarms(scope: Construct, topic: ITopic): void {
  // Any policy replaces the default one, which admits CloudWatch. So a topic with none must not get one from us:
  // that would shut out its other publishers. An aspect also sees a policy that is added later.
  Aspects.of(topic).add({
    visit(child) {
      if (child instanceof TopicPolicy)
        child.document.addStatements(allowCloudWatch(scope, ['sns:Publish'], topic.topicArn));
    },
  });
  const key = topic.masterKey;
  const granted = key?.addToResourcePolicy(allowCloudWatch(scope, ['kms:Decrypt', 'kms:GenerateDataKey*'], '*'));
  if (granted && !granted.statementAdded)
    Annotations.of(scope).addWarningV2(
      'node-medic:alarmTopicKey',
      `No alarm arrives unless the policy of alarmTopic's key lets ${CLOUDWATCH} call kms:Decrypt and kms:GenerateDataKey*. That of ${AWS_SNS_KEY} never does.`,
    );
}

/** CloudWatch cannot use AWS's free key, so this topic has one of its own. */
export function createAlarmTopic(scope: Construct): Topic {
  const masterKey = new Key(scope, 'Key', {
    description: "Encrypts node-medic's alarms while SNS delivers them",
    enableKeyRotation: true,
    removalPolicy: RemovalPolicy.DESTROY,
    pendingWindow: Duration.days(7),
  });
  return new Topic(scope, 'Topic', { enforceSSL: true, masterKey });
}

/** For a topic that roles of this account publish to. AWS's key costs nothing, and they need no right to it. */
export const createTopic = (scope: Construct, id: string): Topic =>
  new Topic(scope, id, { enforceSSL: true, masterKey: Alias.fromAliasName(scope, `${id}Key`, AWS_SNS_KEY) });
