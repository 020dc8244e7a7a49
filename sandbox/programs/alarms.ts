// In place of CloudWatch: the stack's own alarms, judged by each sweep's metrics at once instead of over 5 minutes.
import { App, Stack } from 'aws-cdk-lib';
import { CfnAlarm } from 'aws-cdk-lib/aws-cloudwatch';
import { NodeMedic, type NodeMedicConfig } from '../../infra/index.js';
import type { MetricName, MetricValues } from '../../shared/names/metrics.js';
import { CLUSTER } from '../loopback.js';

/** Gives a function that takes a sweep's metrics, and gives a line for each alarm that they start or end. */
export function alarmsOf(config: NodeMedicConfig): (metrics: MetricValues) => string[] {
  const medic = new NodeMedic(new Stack(new App()), 'Medic', { ...config, cluster: CLUSTER });
  // The alarms for missing sweeps need the passing of time, and are left out.
  const alarms = medic.node
    .findAll()
    .filter((child) => child instanceof CfnAlarm)
    .filter(({ comparisonOperator }) => comparisonOperator === 'GreaterThanOrEqualToThreshold');
  const firing = new Set<CfnAlarm>();
  return (metrics) =>
    alarms.flatMap((alarm) => {
      const value = metrics[alarm.metricName as MetricName];
      if (value === undefined) return [];
      if (value < Number(alarm.threshold)) return firing.delete(alarm) ? `OK: ${alarm.alarmName}` : [];
      if (firing.has(alarm)) return [];
      firing.add(alarm);
      return `ALARM: ${alarm.alarmName}: ${alarm.alarmDescription}`;
    });
}
