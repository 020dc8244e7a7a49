// Only ec2.ts imports this file, and only when a call is made.

import { CreateTagsCommand, DeleteTagsCommand, EC2Client, RebootInstancesCommand } from '@aws-sdk/client-ec2';
import type { StringMap } from '../basics/collections.js';
import { type AwsOptions, type ClientPair, clientPair } from './connect.js';

export type Ec2Clients = ClientPair<Pick<EC2Client, 'send'>>;

export const ec2Clients = (options: AwsOptions): Ec2Clients => clientPair(EC2Client, options);

export class Ec2Calls {
  constructor(private readonly clients: Ec2Clients) {}

  async reboot(instanceId: string): Promise<void> {
    await this.clients.singleShot.send(new RebootInstancesCommand({ InstanceIds: [instanceId] }));
  }

  async changeTags(instanceId: string, put: StringMap, remove: readonly string[]): Promise<void> {
    const Resources = [instanceId];
    const Tags = Object.entries(put).map(([Key, Value]) => ({ Key, Value }));
    // With no key named, DeleteTags deletes every tag.
    if (remove.length > 0)
      await this.clients.retrying.send(new DeleteTagsCommand({ Resources, Tags: remove.map((Key) => ({ Key })) }));
    if (Tags.length > 0) await this.clients.retrying.send(new CreateTagsCommand({ Resources, Tags }));
  }
}
