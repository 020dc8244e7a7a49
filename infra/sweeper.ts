import { Duration } from 'aws-cdk-lib';
import { type IEventBus, Rule, type RuleProps, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { Construct } from 'constructs';
import { WAKE } from '../shared/names/events.js';
import { PRODUCT } from '../shared/names/keys.js';
import { MedicFunction } from './medic-function.js';
import type { Setting } from './setting.js';

/** The reaper or the pools function: it runs every minute, and when it is woken. */
export class Sweeper extends MedicFunction {
  constructor(scope: Construct, name: 'reaper' | 'pools', setting: Setting, bus: IEventBus) {
    super(scope, name, setting);
    this.admitAs(name);
    // The next minute's sweep is a better retry than an old event.
    this.function.configureAsyncInvoke({ retryAttempts: 0, maxEventAge: Duration.minutes(2) });

    const runOn = (id: string, props: RuleProps): Rule =>
      new Rule(this, id, { ...props, targets: [new LambdaFunction(this.function)] });
    runOn('Schedule', { schedule: Schedule.rate(Duration.minutes(1)) });
    runOn('Wake', {
      eventBus: bus,
      eventPattern: { source: [PRODUCT], detailType: [WAKE], detail: { target: [name] } },
    });
    if (name === 'pools' && setting.config.pools.length > 0) {
      runOn('Launches', {
        eventPattern: {
          source: ['aws.autoscaling'],
          detailType: ['EC2 Instance Launch Successful', 'EC2 Instance Launch Unsuccessful'],
        },
      });
    }
  }
}
