import type { Config } from '../../shared/config/schema.js';
import { ACCOUNT, REGION } from '../loopback.js';
import { AwsError } from './error.js';

/** The topic that the stack would give the reaper. */
export function noticeTopicOf({ notices }: Pick<Config, 'notices'>): string | undefined {
  if (notices === true) return `arn:aws:sns:${REGION}:${ACCOUNT}:notices`;
  return notices || undefined;
}

export interface Notification {
  TopicArn: string;
  Subject?: string;
  Message: string;
}

/** SNS. */
export class SnsModel {
  published: Notification[] = [];
  onPublish = (_notification: Notification): unknown => undefined;

  Publish(notification: Notification): { MessageId: string } {
    const { Subject, Message } = notification;
    if (Subject !== undefined && !/^\P{Cc}{1,99}$/u.test(Subject))
      throw new AwsError('InvalidParameter', 'Invalid parameter: Subject');
    if (!Message || Buffer.byteLength(Message) > 256 * 1024)
      throw new AwsError('InvalidParameter', 'Invalid parameter: Message');
    this.onPublish(notification);
    return { MessageId: String(this.published.push(notification)) };
  }
}
