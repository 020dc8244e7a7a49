import type { Agent, AgentOptions } from 'node:https';
import { AutoScalingClient, type AutoScalingClientConfig } from '@aws-sdk/client-auto-scaling';
import { EKSClient } from '@aws-sdk/client-eks';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { SECOND } from '../basics/time.js';

/** Unset, these come from the usual AWS environment. */
export interface AwsOptions extends Pick<AutoScalingClientConfig, 'region' | 'credentials'> {
  endpoint?: string;
  /** The command line's way through a proxy. It keeps no connection open. */
  agent?: Agent;
}

// Without throwOnRequestTimeout the SDK only logs a timeout and goes on waiting.
const TIMEOUTS = { connectionTimeout: 3 * SECOND, requestTimeout: 10 * SECOND, throwOnRequestTimeout: true };

/** What every AWS client is made with. */
export const clientConfig = ({ agent, ...options }: AwsOptions, direct?: AgentOptions) => ({
  ...options,
  requestHandler: { ...TIMEOUTS, httpAgent: agent ?? direct, httpsAgent: agent ?? direct },
});

/** No retry, and a new connection: a kept one may have been closed, and that failure would look like a lost reply. */
export const singleShotConfig = (options: AwsOptions) => ({
  ...clientConfig(options, { keepAlive: false }),
  maxAttempts: 1,
});

export const eksClient = (options: AwsOptions): EKSClient => new EKSClient(clientConfig(options));

export const eventBridgeClient = (options: AwsOptions): EventBridgeClient =>
  new EventBridgeClient(clientConfig(options));

export interface AutoScalingClients {
  retrying: AutoScalingClient;
  /** For calls that change capacity: after a lost reply, the SDK's own retry could change it twice. */
  singleShot: Pick<AutoScalingClient, 'send'>;
}

export const autoScalingClients = (options: AwsOptions): AutoScalingClients => ({
  retrying: new AutoScalingClient(clientConfig(options)),
  singleShot: new AutoScalingClient(singleShotConfig(options)),
});
