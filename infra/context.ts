import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { CfnFunction, ILayerVersion } from 'aws-cdk-lib/aws-lambda';
import type { Config } from '../shared/config/schema.js';

/** What all parts of one installation share. */
export interface StackContext {
  /** May be a token. */
  cluster: string;
  config: Config;
  /** How the functions get the configuration. */
  environment: Record<string, string>;
  layers: ILayerVersion[];
  vpcConfig?: CfnFunction.VpcConfigProperty;
  /** By name, for rules. */
  bus: IEventBus;
  noticeTopicArn?: string;
}
