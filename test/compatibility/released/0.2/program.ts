// A user's program, written against the types of release 0.2. It has to compile for ever, so never edit it.
// Each `Record` fails to compile if its union gains or loses a member.
import type { Stack } from 'aws-cdk-lib';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { Connections, ISecurityGroup, IVpc } from 'aws-cdk-lib/aws-ec2';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { Grant, IGrantable } from 'aws-cdk-lib/aws-iam';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { type Mode, NodeMedic, type NodeMedicConfig, type NodeMedicProps } from 'eks-node-medic';
import {
  type Decision,
  type HISTORY_OUTCOMES,
  type HistoryRecord,
  type NODE_ACTIONS,
  NODE_DECISION,
  NODE_HEALTHY,
  NODE_HISTORY,
  NODE_UNHEALTHY,
  type NodeAction,
  type NodeDecisionEvent,
  type NodeHealthDetail,
  type NodeHealthEvent,
  type NodeHistoryEvent,
  type OutcomeEvent,
  POOL_DECISION,
  type PoolAction,
  type PoolDecisionEvent,
  type Remedy,
  WAKE,
} from 'eks-node-medic/events';

export const modes: Record<Mode, 1> = { wait: 1, rotate: 1, surge: 1, drain: 1, force: 1 };
export const remedies: Record<Remedy, 1> = { replace: 1, reboot: 1, quarantine: 1 };
export const nodeActions: Record<NodeAction | (typeof NODE_ACTIONS)[number], 1> = {
  terminate: 1,
  reboot: 1,
  quarantine: 1,
  drain: 1,
  surge: 1,
  wait: 1,
  hold: 1,
  skip: 1,
  mark: 1,
  release: 1,
};
export const poolActions: Record<PoolAction, 1> = { none: 1, update: 1, scale: 1, claim: 1, idle: 1, release: 1, hold: 1 };
export const outcomes: Record<HistoryRecord['outcome'] | (typeof HISTORY_OUTCOMES)[number], 1> = {
  terminated: 1,
  interrupted: 1,
  rebooted: 1,
  quarantined: 1,
  cancelled: 1,
};
export const healthTypes: Record<NodeHealthEvent['detail-type'], 1> = { [NODE_UNHEALTHY]: 1, [NODE_HEALTHY]: 1 };
export const outcomeTypes: Record<OutcomeEvent['detail-type'], 1> = { [NODE_DECISION]: 1, [POOL_DECISION]: 1 };
export const wake: 'Wake' = WAKE;

// A program builds events too, in its tests, so no field may become required.
const detail: NodeHealthDetail = { instanceId: 'i-1', reason: 'Xid', message: 'GPU 0', mode: 'drain', remedy: 'reboot' };
export const reports: NodeHealthEvent[] = [
  { source: 'acme', 'detail-type': NODE_UNHEALTHY, detail },
  { source: 'acme', 'detail-type': NODE_HEALTHY, detail: { node: 'web-1' } },
];

const held: Decision<'hold'> = { name: 'web', action: 'hold', reason: 'Paused', message: 'Paused.' };
const decided = { ...held, cluster: 'prod', dryRun: false };
export const nodeDecision: NodeDecisionEvent = { source: 'node-medic', 'detail-type': NODE_DECISION, detail: decided };
export const poolDecision: PoolDecisionEvent = { source: 'node-medic', 'detail-type': POOL_DECISION, detail: decided };

interface Removal {
  node: string;
  instanceId: string;
  group: string | null;
  outcome: keyof typeof outcomes;
  confirmed: boolean;
  mode: Mode | null;
  remedy: Remedy;
  causes: { source: string; reason: string; message?: string }[];
  note: string | null;
  markedAt: string;
  endedAt: string;
  podsEvicted: number;
  zone: string | null;
  instanceType: string | null;
  image: string | null;
}
export const readHistory = ({ detail }: NodeHistoryEvent): Removal & { cluster: string } => detail;
export const buildHistory = (removal: Removal): NodeHistoryEvent => ({
  source: 'node-medic',
  'detail-type': NODE_HISTORY,
  detail: { ...removal, cluster: 'prod' },
});

export function describe(event: OutcomeEvent): (string | undefined)[] {
  const { cluster, name, group, action, reason, message } = event.detail;
  const common = [cluster, name, group, action, reason, message];
  if (event['detail-type'] === POOL_DECISION) return common;
  return [...common, event.detail.instanceId, event.detail.mode, event.detail.remedy];
}

const config: NodeMedicConfig = {
  dryRun: true,
  removal: {
    mode: 'rotate',
    remedy: 'replace',
    maxInFlight: '10%',
    maxInFlightTotal: 5,
    waitTimeout: '24h',
    quietPeriod: 0,
    reboot: { enabled: true },
    quarantine: { for: '1d' },
    evictLast: [{ matchLabels: { app: 'agent' } }],
    windows: [{ days: 'Mon-Fri', from: '9:00', to: '17:00', timeZone: 'Europe/Berlin' }],
    freezes: [{ from: '2027-12-20' }],
    karpenter: true,
  },
  health: {
    conditions: [{ type: 'Ready', status: ['False', 'Unknown'], for: '10m', exceptReasons: ['X*'] }],
    checkers: [{ source: 'acme', for: '5m' }],
    alarms: [{ prefix: 'node-disk-', remedy: 'quarantine' }],
    alerts: [{ name: 'Node*', nodeLabel: 'instance' }],
    rebalance: 'ignore',
    drainOnScaleIn: true,
  },
  pools: [
    { name: 'gpu', match: { name: 'gpu-*' }, onDemand: { max: 4 }, exclusiveBy: 'team', removal: { shrink: true } },
    { name: 'teams', create: { instanceTypes: ['m7g.large'] }, onDemand: { max: 4 }, claims: { tagKeys: ['owner'] } },
  ],
  webhook: true,
  pods: [{ name: 'ml', namespaceSelector: { matchLabels: { ml: 'true' } }, add: { labels: { team: 'ml' } } }],
  notices: true,
  logRetention: '30d',
};

interface Parts {
  clusterName: string;
  bus: IEventBus;
  deadLetterQueue: IQueue;
  alarmTopic: ITopic;
  noticeTopic?: ITopic | undefined;
  alertmanagerTopic?: ITopic | undefined;
  connections?: Connections | undefined;
  installation?: Construct | undefined;
}

export function deploy(stack: Stack, vpc: IVpc, group: ISecurityGroup, alarmTopic: ITopic, checker: IGrantable) {
  const props: NodeMedicProps = { ...config, cluster: 'prod', vpc, vpcSubnets: {}, securityGroups: [group], alarmTopic };
  const medic = new NodeMedic(stack, 'Medic', props);
  const parts: Pick<NodeMedic, keyof Parts> & Parts = medic;
  const grant: Grant = medic.grantReport(checker);
  const metric: Metric = medic.metricMarkedNodes({ statistic: 'Average' });
  return { parts, grant, metric };
}
