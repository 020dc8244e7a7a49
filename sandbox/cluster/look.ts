// What a machine's Node shows as it boots, reboots and stops.
import type { NodeStatus } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../../shared/basics/collections.js';
import type { Timeline } from '../timeline.js';
import type { Machine } from './machine.js';

export interface Look {
  ready: 'True' | 'False' | 'Unknown';
  boot: number;
  hasGpus: boolean;
}

export const isGpu = (resource: string): boolean => resource.includes('/');

/**
 * After a reboot call the Node still looks as it did for a while, then is unreachable, and comes back unready.
 * `pluginSince` is when its device plugin began to run.
 */
export function lookOf(machine: Machine, clock: Timeline, pluginSince: number): Look {
  const { joinsAt, reboots, group, allocatable } = machine;
  const { rebootTime, gpuDelay } = group;
  const noticedAfter = Math.min(rebootTime / 4, 45_000);
  const boot = reboots.findLastIndex((at) => clock.hasCome(at + noticedAfter)) + 1;
  const calledAt = reboots[boot - 1];
  if (machine.isStopped) return { ready: 'Unknown', boot, hasGpus: true };
  if (calledAt !== undefined && !clock.hasCome(calledAt + rebootTime * 0.75))
    return { ready: 'Unknown', boot: boot - 1, hasGpus: true };
  const readyAt = calledAt === undefined ? joinsAt : calledAt + rebootTime;
  const hasGpus = !Object.keys(allocatable).some(isGpu) || clock.hasCome(Math.max(readyAt, pluginSince) + gpuDelay);
  return { ready: clock.hasCome(readyAt) ? 'True' : 'False', boot, hasGpus };
}

/**
 * A new node has no GPUs at all until its device plugin reports. A name that the Node has listed before shows zero while
 * no plugin offers it.
 */
export function statusOf({ id, allocatable: offered }: Machine, look: Look, listed: StringMap = {}): NodeStatus {
  const allocatable = Object.fromEntries([
    ...Object.keys(listed).flatMap((resource) => (isGpu(resource) ? [[resource, '0']] : [])),
    ...Object.entries(offered).filter(([resource]) => look.hasGpus || !isGpu(resource)),
  ]);
  const nodeInfo = { bootID: `${id}-boot-${look.boot}` } as NodeStatus['nodeInfo'];
  return { allocatable, capacity: allocatable, nodeInfo };
}
