import type { Agent, AgentOptions } from 'node:https';
import { EKSClient, type EKSClientConfig } from '@aws-sdk/client-eks';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { SECOND } from '../basics/time.js';

/** Unset, these come from the usual AWS environment. */
export interface AwsOptions extends Pick<EKSClientConfig, 'region' | 'credentials'> {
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
const singleShotConfig = (options: AwsOptions) => ({
  ...clientConfig(options, { keepAlive: false }),
  maxAttempts: 1,
});

export const eksClient = (options: AwsOptions): EKSClient => new EKSClient(clientConfig(options));

export const eventBridgeClient = (options: AwsOptions): EventBridgeClient =>
  new EventBridgeClient(clientConfig(options));

export interface ClientPair<Client extends { send: unknown }> {
  retrying: Client;
  /** For calls that change capacity or reboot a machine: after a lost reply, the SDK's own retry could do so twice. */
  singleShot: Pick<Client, 'send'>;
}

export const clientPair = <Client extends { send: unknown }>(
  SdkClient: new (config: ReturnType<typeof clientConfig>) => Client,
  options: AwsOptions,
): ClientPair<Client> => ({
  retrying: new SdkClient(clientConfig(options)),
  singleShot: new SdkClient(singleShotConfig(options)),
});
