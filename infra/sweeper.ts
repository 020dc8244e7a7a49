import { Duration } from 'aws-cdk-lib';
import { type Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { ENV } from '../shared/run/environment.js';
import type { StackContext } from './context.js';
import { MedicFunction } from './medic-function.js';
import { topicKeyStatement } from './permissions.js';

/** The reaper or the pools function: it runs every minute, and when it is woken. */
export class Sweeper extends MedicFunction {
  readonly schedule: Rule;

  constructor(scope: Construct, name: 'reaper' | 'pools', context: StackContext) {
    super(scope, name, context, {
      // The next minute's sweep is a better retry than an old event.
      retryAttempts: 0,
      maxEventAge: Duration.minutes(2),
      // A run that is out of time wakes the next, and Lambda would stop such a chain after about 16.
      recursiveLoop: RecursiveLoop.ALLOW,
    });
    const { config, noticeTopicArn } = context;
    this.grantAccessAs(name);
    this.schedule = this.runOn('Schedule', { schedule: Schedule.rate(Duration.minutes(1)) });
    this.runOnWake(name);

    if (name === 'reaper' && noticeTopicArn) {
      this.function.addEnvironment(ENV.noticeTopic, noticeTopicArn);
      if (typeof config.notices === 'string') this.role.addToPrincipalPolicy(topicKeyStatement(config.notices));
    }
    if (name === 'pools' && config.pools.length > 0) {
      this.runOn('Launches', {
        eventPattern: {
          source: ['aws.autoscaling'],
          detailType: ['EC2 Instance Launch Successful', 'EC2 Instance Launch Unsuccessful'],
        },
      });
    }
  }
}
