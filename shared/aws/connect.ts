import { AutoScalingClient, type AutoScalingClientConfig } from '@aws-sdk/client-auto-scaling';
import { EKSClient } from '@aws-sdk/client-eks';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { SECOND } from '../basics/time.js';

/** Unset, these come from the usual AWS environment. */
export interface AwsOptions extends Pick<AutoScalingClientConfig, 'region' | 'credentials'> {
  endpoint?: string;
}

// Without throwOnRequestTimeout the SDK only logs a timeout and goes on waiting.
export const requestHandler = {
  connectionTimeout: 3 * SECOND,
  requestTimeout: 10 * SECOND,
  throwOnRequestTimeout: true,
};

export const SINGLE_SHOT = {
  // A kept connection may have been closed meanwhile, and the failure would look like a lost reply.
  requestHandler: { ...requestHandler, httpAgent: { keepAlive: false }, httpsAgent: { keepAlive: false } },
  maxAttempts: 1,
};

export const eksClient = (options: AwsOptions): EKSClient => new EKSClient({ ...options, requestHandler });

export const eventBridgeClient = (options: AwsOptions): EventBridgeClient =>
  new EventBridgeClient({ ...options, requestHandler });

export interface AutoScalingClients {
  retrying: AutoScalingClient;
  /** For calls that change capacity: after a lost reply, the SDK's own retry could change it twice. */
  singleShot: Pick<AutoScalingClient, 'send'>;
}

export const autoScalingClients = (options: AwsOptions): AutoScalingClients => ({
  retrying: new AutoScalingClient({ ...options, requestHandler }),
  singleShot: new AutoScalingClient({ ...options, ...SINGLE_SHOT }),
});
