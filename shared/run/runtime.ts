import type { AutoScaling } from '../aws/auto-scaling.js';
import type { Bus } from '../aws/bus.js';
import type { Chat } from '../aws/chat.js';
import type { Ec2 } from '../aws/ec2.js';
import type { Nodegroups } from '../aws/nodegroups.js';
import { messageOf } from '../basics/errors.js';
import type { Clock } from '../basics/time.js';
import type { Config } from '../config/schema.js';
import type { KubeClient } from '../kube/client.js';
import type { MetricValues } from '../names/metrics.js';

export type Log = Record<'info' | 'warn' | 'error', (message: string, fields?: Record<string, unknown>) => void>;

export type ClusterConfig = Config & { cluster: string };

/** Everything outside a function that it talks to. */
export interface Runtime {
  config: ClusterConfig;
  clock: Clock;
  log: Log;
  emit(metrics: MetricValues): void;
  kube: KubeClient;
  autoScaling: AutoScaling;
  nodegroups: Nodegroups;
  ec2: Ec2;
  bus: Bus;
  /** The reaper has it when `notices` is on. */
  chat?: Chat;
}

/** For Events and wakes: state decides, so losing one is no reason to fail a run. */
export const bestEffort = <Result>(log: Log, what: string, call: Promise<Result>): Promise<Result | undefined> =>
  call.catch((error: unknown) => {
    log.warn(`Could not ${what}`, { error: messageOf(error) });
    return undefined;
  });
