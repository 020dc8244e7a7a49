import { anEvent } from '../../sandbox/cluster/objects.js';

/** AWS's notice that it will retire a node's instance. */
export function retirement(world, name, inHowLong) {
  const detail = {
    service: 'EC2',
    eventTypeCategory: 'scheduledChange',
    eventTypeCode: 'AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED',
    startTime: new Date(world.clock.now() + inHowLong).toUTCString(),
    affectedEntities: [{ entityValue: world.instanceOf(name).id }],
  };
  return anEvent('aws.health', 'AWS Health Event', detail, world.clock.now());
}
