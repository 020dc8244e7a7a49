import type { StringMap } from '../../shared/basics/collections.js';
import type { Pod } from './types.js';

const SUFFIXES: Record<string, number> = { m: 1e-3, k: 1e3, M: 1e6, G: 1e9, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30 };

const amounts = new Map<string | number, number>();

/** The scheduler asks for the same few quantities all the time, so each is parsed once. */
function amount(quantity: string | number = 0): number {
  let value = amounts.get(quantity);
  if (value === undefined) {
    value = Number.parseFloat(String(quantity)) * (SUFFIXES[String(quantity).replace(/^[\d.]+/, '')] ?? 1);
    amounts.set(quantity, value);
  }
  return value;
}

const requested = ({ spec }: Pod, resource: string): number =>
  spec.containers.reduce((sum, { resources }) => sum + amount(resources?.requests?.[resource]), 0);

/** The first resource of which a node with these pods has too little for one more. */
export function shortage(allocatable: StringMap, present: readonly Pod[], pod: Pod): string | undefined {
  if (present.length >= amount(allocatable.pods)) return 'pods';
  const lacks = (resource: string): boolean =>
    present.reduce((sum, each) => sum + requested(each, resource), requested(pod, resource)) >
    amount(allocatable[resource]) + 1e-9;
  return pod.spec.containers.flatMap(({ resources }) => Object.keys(resources?.requests ?? {})).find(lacks);
}

/** The largest share of the node that these pods request. On a node with GPUs only those count. */
export function utilisation(allocatable: StringMap, pods: readonly Pod[]): number {
  const shareOfNode = (resource: string): number =>
    pods.reduce((sum, pod) => sum + requested(pod, resource), 0) / (amount(allocatable[resource]) || 1);
  return 'nvidia.com/gpu' in allocatable
    ? shareOfNode('nvidia.com/gpu')
    : Math.max(shareOfNode('cpu'), shareOfNode('memory'));
}

/** A count that is given as a number or as a percentage of `whole`. */
export const shareOf = (count: number | string, whole: number, round: (share: number) => number): number =>
  typeof count === 'number' ? count : round((Number.parseFloat(count) * whole) / 100);
