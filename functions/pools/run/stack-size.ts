// EKS wants a desired size in the template of a new group, and a later deployment would set the group back to it.
// So the stack asks this function, each time it changes an on-demand group, how large the group is.
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { answerCloudFormation } from '../../../shared/aws/custom-resource.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { plain } from '../../../shared/basics/text.js';
import type { Runtime } from '../../../shared/run/runtime.js';

/** The sizes come from the request, since in a rollback the function may have another configuration. */
async function sizesFor({ autoScaling }: Runtime, { Group, Initial, Min, Max }: Record<string, string>) {
  const group = (await autoScaling.clusterGroups()).find(({ managed, name }) => managed && name === Group);
  const DesiredSize = Math.max(group?.desired ?? Number(Initial), Number(Min));
  return { DesiredSize, MaxSize: Math.max(DesiredSize, Number(Max)) };
}

export async function answerSize(runtime: Runtime, event: CloudFormationCustomResourceEvent): Promise<void> {
  const answer = await sizesFor(runtime, event.ResourceProperties).then(
    (Data) => ({ Data }),
    (error: unknown) => ({ Reason: plain(`The group's size could not be read: ${messageOf(error)}`, 900) }),
  );
  await answerCloudFormation(event, { PhysicalResourceId: event.ResourceProperties.Group, ...answer });
}
