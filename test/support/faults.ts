// Bad days for the timed scenarios and the benchmarks.

import { AwsError } from '../../sandbox/aws/error.js';
import { anEvent, aPod } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { hang, loseRequest } from '../../sandbox/wire.js';

const ALWAYS = Number.POSITIVE_INFINITY;

export const EVICT = 'create pods/eviction';
export const TERMINATE = 'autoscaling:TerminateInstanceInAutoScalingGroup';

/** From now on, notes when each call that no fault takes arrives. Gives the times since now of an action's calls. */
export function stopwatch(world) {
  const startedAt = world.clock.now();
  const arrivals = [];
  world.wire.everyCall = (call, perform) => {
    arrivals.push({ call, after: world.clock.now() - startedAt });
    return perform();
  };
  return (action, name?) =>
    arrivals.filter(({ call }) => call.action === action && (!name || call.name === name)).map(({ after }) => after);
}

export function apiServerAway(world, ms) {
  const backAt = world.clock.now() + ms;
  world.wire.intercept(({ action }) => !action.includes(':') && world.clock.now() < backAt, loseRequest, ALWAYS);
}

export const hangEvictions = (world, prefix) =>
  world.wire.intercept(({ action, name }) => action === EVICT && name.startsWith(prefix), hang, ALWAYS);

export function throttleDescribe(world) {
  const throttle = () => Promise.reject(new AwsError('Throttling', 'Rate exceeded'));
  return world.wire.intercept('autoscaling:DescribeAutoScalingGroups', throttle, ALWAYS);
}

export async function writeLedger(world, text) {
  await world.deleteLedger();
  const metadata = { name: 'ledger', namespace: 'node-medic' };
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'ledger.json': text } };
  await world.call('POST', pathOf('configmaps', 'node-medic'), configMap);
}

/** The lock as a run of the first release leaves it when it dies. */
export function leaveLock(world, lasts = 195_000) {
  const lock = { holder: 'dead', until: world.clock.now() + lasts };
  return writeLedger(world, JSON.stringify({ version: 1, pauses: [], groups: {}, lock }));
}

export const foreignWarnings = (world, count) =>
  Array.from({ length: count }, (_, index) => {
    const detail = { 'instance-id': `i-f${index}`, 'instance-action': 'terminate' };
    return anEvent('aws.ec2', 'EC2 Spot Instance Interruption Warning', detail, world.clock.now());
  });

export async function addPods(world, node, count, prefix = node, options = {}) {
  for (let index = 0; index < count; index++)
    await world.create('pods', aPod({ name: `${prefix}-${index}`, node, ...options }));
}
