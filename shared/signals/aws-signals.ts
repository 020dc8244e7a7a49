import * as z from 'zod/mini';
import type { Config } from '../config/schema.js';
import { LIFECYCLE_HOOK } from '../names/keys.js';
import { hookReport } from '../state/reports.js';
import { ignore, instanceIdIn, instanceIdsIn, type Reader, reported } from './reading.js';

const text = z.nullish(z.string());

const ec2Detail = z.object({ 'instance-id': text });

const ec2Notice =
  (key: 'spotInterruption' | 'rebalance', signal: 'spot' | 'rebalance', reason: string): Reader =>
  (event, { health }) => {
    const mode = health[key];
    if (mode === 'ignore') return ignore(`health.${key} is ignore`);
    const [instanceId] = instanceIdsIn([event.detail(ec2Detail)['instance-id'], ...event.resources]);
    if (!instanceId) event.refuse('instance-id', 'must be an EC2 instance id');
    return reported({
      instanceId,
      source: `aws.ec2/${signal}`,
      signal,
      time: event.time,
      healthy: false,
      reason,
      mode,
    });
  };

const healthDetail = z.object({
  eventArn: text,
  service: z.string(),
  eventTypeCode: text,
  eventTypeCategory: z.string(),
  eventRegion: text,
  statusCode: text,
  startTime: text,
  affectedEntities: z.nullish(z.array(z.object({ entityValue: text, status: text, statusCode: text }))),
});

const readHealthEvent: Reader = (event, { health }) => {
  const mode = health.scheduledMaintenance;
  if (mode === 'ignore') return ignore('health.scheduledMaintenance is ignore');
  const detail = event.detail(healthDetail);
  if (detail.service !== 'EC2') return ignore(`it concerns ${detail.service}, not EC2`);
  if (detail.eventTypeCategory !== 'scheduledChange')
    return ignore(`its category is ${detail.eventTypeCategory}, not scheduledChange`);
  if (detail.eventRegion && event.region && detail.eventRegion !== event.region) {
    return ignore(`it is a backup copy of an event in ${detail.eventRegion}`);
  }
  const entities = detail.affectedEntities ?? [];
  const instanceIds = instanceIdsIn(
    entities.length > 0 ? entities.map((entity) => entity.entityValue) : event.resources,
  );
  if (instanceIds.length === 0) return ignore('it names no EC2 instance');
  const resolved = entities.filter((entity) => (entity.status ?? entity.statusCode) === 'RESOLVED');
  const resolvedIds = new Set(instanceIdsIn(resolved.map((entity) => entity.entityValue)));
  const reason = detail.eventTypeCode ?? 'ScheduledChange';
  return reported(
    ...instanceIds.map((instanceId) => ({
      instanceId,
      source: `aws.health/${detail.eventArn?.split('/').at(-1) ?? reason}`,
      signal: 'maintenance' as const,
      time: event.time,
      healthy: detail.statusCode === 'closed' || resolvedIds.has(instanceId),
      reason,
      message: detail.startTime ? `starts ${detail.startTime}` : undefined,
      startsAt: Date.parse(detail.startTime ?? '') || undefined,
      mode,
    })),
  );
};

const metric = z.object({ dimensions: z.nullish(z.object({ InstanceId: text })) });
const alarmDetail = z.object({
  alarmName: z.string(),
  state: z.object({ value: z.string() }),
  configuration: z.nullish(
    z.object({ metrics: z.nullish(z.array(z.object({ metricStat: z.nullish(z.object({ metric })) }))) }),
  ),
});

const readAlarmEvent: Reader = (event, { health }) => {
  const { alarmName, state, configuration } = event.detail(alarmDetail);
  const rule = health.alarms.find(({ prefix }) => alarmName.startsWith(prefix));
  if (!rule) return ignore(`no prefix in health.alarms matches ${alarmName}`);
  if (state.value !== 'ALARM' && state.value !== 'OK')
    return ignore(`the state ${state.value} says nothing about the node`);
  const [instanceId, another] = instanceIdsIn(
    (configuration?.metrics ?? []).map((each) => each.metricStat?.metric.dimensions?.InstanceId),
  );
  if (!instanceId) return ignore('the alarm has no InstanceId dimension');
  if (another) return ignore('the alarm combines several instances, so it does not say which one is bad');
  const source = `aws.cloudwatch/${alarmName}`;
  return reported({
    instanceId,
    source,
    signal: 'alarm',
    time: event.time,
    healthy: state.value === 'OK',
    reason: alarmName,
    mode: rule.mode,
    remedy: rule.remedy,
  });
};

const hookDetail = z.object({ EC2InstanceId: text, LifecycleHookName: z.string(), Origin: text });

const readHookEvent: Reader = (event, { health }) => {
  if (!health.drainOnScaleIn) return ignore('health.drainOnScaleIn is false');
  const { EC2InstanceId, LifecycleHookName, Origin } = event.detail(hookDetail);
  if (LifecycleHookName !== LIFECYCLE_HOOK) return ignore(`the hook ${LifecycleHookName} is not ${LIFECYCLE_HOOK}`);
  if (Origin === 'WarmPool') return ignore('the instance is in a warm pool, so it runs no pods');
  const instanceId = instanceIdIn(EC2InstanceId) ?? event.refuse('EC2InstanceId', 'must be an EC2 instance id');
  return reported({ instanceId, ...hookReport(event.time) });
};

export interface AwsSignal {
  id: string;
  source: string;
  detailType: string;
  read: Reader;
  /** The `detail` part of the EventBridge rule, or undefined if the signal is off. */
  filter(health: Config['health']): Record<string, unknown> | undefined;
}

/** AWS's own warnings. Intake reads them, and the stack subscribes to them, from this one list. */
export const AWS_SIGNALS: readonly AwsSignal[] = [
  {
    id: 'SpotInterruption',
    source: 'aws.ec2',
    detailType: 'EC2 Spot Instance Interruption Warning',
    read: ec2Notice('spotInterruption', 'spot', 'SpotInterruption'),
    filter: ({ spotInterruption }) => (spotInterruption === 'ignore' ? undefined : {}),
  },
  {
    id: 'CapacityReservation',
    source: 'aws.ec2',
    detailType: 'EC2 Capacity Reservation Instance Interruption Warning',
    read: ec2Notice('spotInterruption', 'spot', 'CapacityReservationInterruption'),
    filter: ({ spotInterruption }) => (spotInterruption === 'ignore' ? undefined : {}),
  },
  {
    id: 'Rebalance',
    source: 'aws.ec2',
    detailType: 'EC2 Instance Rebalance Recommendation',
    read: ec2Notice('rebalance', 'rebalance', 'RebalanceRecommendation'),
    filter: ({ rebalance }) => (rebalance === 'ignore' ? undefined : {}),
  },
  {
    id: 'ScheduledMaintenance',
    source: 'aws.health',
    detailType: 'AWS Health Event',
    read: readHealthEvent,
    filter: ({ scheduledMaintenance }) =>
      scheduledMaintenance === 'ignore' ? undefined : { service: ['EC2'], eventTypeCategory: ['scheduledChange'] },
  },
  {
    id: 'Alarms',
    source: 'aws.cloudwatch',
    detailType: 'CloudWatch Alarm State Change',
    read: readAlarmEvent,
    filter: ({ alarms }) => (alarms.length > 0 ? { alarmName: alarms.map(({ prefix }) => ({ prefix })) } : undefined),
  },
  {
    id: 'ScaleIn',
    source: 'aws.autoscaling',
    detailType: 'EC2 Instance-terminate Lifecycle Action',
    read: readHookEvent,
    filter: ({ drainOnScaleIn }) => (drainOnScaleIn ? { LifecycleHookName: [LIFECYCLE_HOOK] } : undefined),
  },
];
