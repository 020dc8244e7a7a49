// Only chat.ts imports this file, and only when there is a notice to send.
import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import { type AwsOptions, clientConfig } from './connect.js';

export type Publish = (message: string) => Promise<unknown>;

/** One topic may serve the clusters of several Regions, so the client goes to the topic's own. */
export function publisher(TopicArn: string, options: AwsOptions): Publish {
  const client = new SNSClient({ ...clientConfig(options), region: TopicArn.split(':')[3] });
  return (Message) => client.send(new PublishCommand({ TopicArn, Message }));
}
