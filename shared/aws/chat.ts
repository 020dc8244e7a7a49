import { createHash } from 'node:crypto';
import { plain } from '../basics/text.js';
import type { AwsOptions } from './connect.js';
import type { Publish } from './sns-calls.js';

/** Its texts are Markdown. */
export interface Notice {
  /** Notices with the same value share a thread. */
  thread: string;
  title: string;
  lines: string[];
  nextStep?: string;
}

/** The topic for notices. Few configurations have one, so the SNS client is loaded by the first notice. */
export class Chat {
  private publish?: Publish;

  constructor(
    private readonly cluster: string,
    private readonly topicArn: string,
    private readonly options: AwsOptions = {},
  ) {}

  /** Sends a custom notification of Amazon Q Developer in chat applications, which drops any other shape. */
  async tell({ thread, title, lines, nextStep }: Notice): Promise<void> {
    const heading = plain(`${this.cluster}: ${title}`, 250);
    const threadId = createHash('sha256').update(`${this.cluster}/${thread}`).digest('hex').slice(0, 32);
    const content = {
      textType: 'client-markdown',
      title: heading,
      description: lines.join('\n'),
      nextSteps: nextStep ? [nextStep] : undefined,
    };
    const message = { version: '1.0', source: 'custom', content, metadata: { threadId, summary: heading } };
    this.publish ??= (await import('./sns-calls.js')).publisher(this.topicArn, this.options);
    await this.publish(JSON.stringify(message));
  }
}
