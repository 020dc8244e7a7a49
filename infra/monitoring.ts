import { Duration } from 'aws-cdk-lib';
import {
  Alarm,
  AlarmStatusWidget,
  type CfnAlarm,
  ComparisonOperator,
  Dashboard,
  GraphWidget,
  type IAlarm,
  type Metric,
  TreatMissingData,
} from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { MINUTE } from '../shared/basics/time.js';
import { hasOnDemandPool, hasPoolsFunction } from '../shared/config/policy.js';
import { PRODUCT } from '../shared/names/keys.js';
import { STALE_SWEEP } from '../shared/names/metrics.js';
import type { StackContext } from './context.js';
import type { MedicMetrics } from './metrics.js';
import { admitAlarms, createAlarmTopic } from './topics.js';

const PERIOD_MINUTES = 5;

/** Fires when a metric has shown no success for a while. A function that does not run emits nothing, so that counts. */
const NO_SUCCESS = {
  comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
  evaluationPeriods: STALE_SWEEP / MINUTE / PERIOD_MINUTES,
  treatMissingData: TreatMissingData.BREACHING,
};

/** Fires as soon as a metric is above zero. With no data it stays as it is, so a dead reaper clears nothing. */
const ANY = {
  comparisonOperator: ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
  evaluationPeriods: 1,
  treatMissingData: TreatMissingData.IGNORE,
};

/** Without a warm-up, a new alarm would fire before the first sweep has run. */
function warmUp(alarm: Alarm): void {
  const resource = alarm.node.defaultChild as CfnAlarm;
  resource.warmUpConfiguration = { warmUpPeriodDurationInMinutes: STALE_SWEEP / MINUTE };
  // cfn-lint 1.51 does not know the property, and would fail a pipeline that lints the template.
  resource.addMetadata('cfn-lint', { config: { ignore_checks: ['E3002'] } });
}

/** The alarms, their topic and the dashboard. */
export class Monitoring extends Construct {
  readonly topic: ITopic;

  constructor(scope: Construct, { cluster, config }: StackContext, metrics: MedicMetrics, topic: ITopic | undefined) {
    super(scope, 'Monitoring');
    this.topic = topic ?? createAlarmTopic(this);
    admitAlarms(this, this.topic);
    const options = { period: Duration.minutes(PERIOD_MINUTES) };
    const alarm = (id: string, metric: Metric, rule: typeof ANY, what: string, next: string): IAlarm => {
      const alarmName = `${PRODUCT}-${cluster}-${id}`;
      const created = metric.with(options).createAlarm(this, id, {
        ...rule,
        alarmName,
        threshold: 1,
        alarmDescription: `node-medic, cluster ${cluster}: ${what} Next: ${next}`,
      });
      if (rule === NO_SUCCESS) warmUp(created);
      created.addAlarmAction(new SnsAction(this.topic));
      created.addOkAction(new SnsAction(this.topic));
      // The dashboard goes by name, because AWS emulators cannot resolve a reference to an alarm.
      return Alarm.fromAlarmName(this, `${id}ByName`, alarmName);
    };
    // Not medicCommand, which would put quotes around a cluster name that is still a token.
    const doctor = `node-medic doctor --cluster ${cluster}`;
    const status = `node-medic status --cluster ${cluster}`;
    const alarms = [
      alarm(
        'NoSweep',
        metrics.metricSweepSucceeded(),
        NO_SUCCESS,
        'no sweep has succeeded for 10 minutes, so bad nodes may stay.',
        doctor,
      ),
      alarm(
        'DeadLetters',
        metrics.metricDeadLetters(),
        { ...ANY, treatMissingData: TreatMissingData.NOT_BREACHING },
        'a health event could not be handled and is in the dead-letter queue.',
        'save its body as event.json, and see what is wrong with it: node-medic explain event.json',
      ),
      alarm(
        'Overdue',
        metrics.metricOverdueNodes(),
        ANY,
        'a marked node is past its deadline. This command names the pod and what holds it.',
        status,
      ),
      alarm(
        'Paused',
        metrics.metricUnattendedPauses(),
        ANY,
        'removals are paused after failed replacements, or a pause by hand seems forgotten. This command says why, and how to resume.',
        status,
      ),
      alarm(
        'Outage',
        metrics.metricOutageHeldNodes(),
        ANY,
        'more than half of a group or zone is suspect: an outage or a broken checker.',
        status,
      ),
      alarm(
        'FaultyRecords',
        metrics.metricFaultyRecords(),
        ANY,
        "a node's stored record is damaged or full. This command names the node and the cure.",
        status,
      ),
    ];
    const poolSweeps = hasPoolsFunction(config) ? [metrics.metricPoolSweepSucceeded()] : [];
    alarms.push(
      ...poolSweeps.map((metric) =>
        alarm('NoPoolSweep', metric, NO_SUCCESS, 'no pool sweep has succeeded for 10 minutes.', doctor),
      ),
    );
    if (hasOnDemandPool(config)) {
      const what = 'a pool needs a node and cannot launch one. This command quotes the cause.';
      alarms.push(alarm('CannotLaunch', metrics.metricCannotLaunchPools(), ANY, what, status));
    }
    const poolLoad = [metrics.metricWaitingPods(), metrics.metricPoolNodes(), metrics.metricCannotLaunchPools()];

    const graph = (title: string, ...left: Metric[]): GraphWidget => new GraphWidget({ title, left, width: 8 });
    new Dashboard(this, 'Dashboard', {
      widgets: [
        [new AlarmStatusWidget({ title: `node-medic: ${cluster}`, alarms, width: 24, height: 3 })],
        [
          graph('Nodes', metrics.metricMarkedNodes(), metrics.metricTerminatedNodes()),
          graph(
            'Needs attention',
            metrics.metricOverdueNodes(),
            metrics.metricOutageHeldNodes(),
            metrics.metricPausedGroups(),
            metrics.metricFaultyRecords(),
            metrics.metricDeadLetters(),
          ),
          graph('Successful sweeps', metrics.metricSweepSucceeded(), ...poolSweeps),
          ...(config.pools.length > 0 ? [graph('Pools', ...poolLoad)] : []),
        ],
      ],
    });
  }
}
