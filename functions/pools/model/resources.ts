import type { Container, PodSpec, ResourceRequirements } from 'kubernetes-types/core/v1.js';
import { lookUp, type StringMap } from '../../../shared/basics/collections.js';

/** Thousandths of each resource's unit, so that sums are exact. */
export type Resources = Record<string, number>;

const SUFFIXES: Resources = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};

function thousandths(quantity: string | number): number {
  const [, amount, suffix = ''] = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([a-zA-Z]*)$/.exec(String(quantity)) ?? [];
  return Math.round(Number(amount) * (lookUp(SUFFIXES, suffix) ?? 1) * 1000) || 0;
}

export const parseResources = (quantities: StringMap = {}): Resources =>
  Object.fromEntries(Object.entries(quantities).map(([name, quantity]) => [name, thousandths(quantity)]));

const combine =
  (merge: (a: number, b: number) => number) =>
  (first: Resources, ...rest: Resources[]): Resources => {
    const result = { ...first };
    for (const each of rest)
      for (const [name, amount] of Object.entries(each)) result[name] = merge(lookUp(result, name) ?? 0, amount);
    return result;
  };

export const plus = combine((a, b) => a + b);
export const minus = combine((a, b) => a - b);
export const larger = combine(Math.max);

/** A GPU or the like. A plugin advertises it, up to minutes after the node is Ready. */
export const isDevice = (resource: string): boolean => resource.includes('/');

/** Whether `wanted` has a device of which `offered` has none at all. */
export const lacksDevice = (wanted: Resources, offered: Resources): boolean =>
  Object.entries(wanted).some(([name, amount]) => amount > 0 && isDevice(name) && !lookUp(offered, name));

/** The first resource of which there is too little. */
export const lacked = (wanted: Resources, free: Resources): string | undefined =>
  Object.keys(wanted).find((name) => (wanted[name] ?? 0) > Math.max(0, lookUp(free, name) ?? 0));

const requested = ({ resources }: Pick<Container, 'resources'>): Resources =>
  parseResources({ ...resources?.limits, ...resources?.requests });

/** What the scheduler sets aside for a pod: one pod slot, and the larger of its start-up and its running needs. */
export function requestsOf(spec: (PodSpec & { resources?: ResourceRequirements }) | undefined): Resources {
  let sidecars: Resources = {};
  let startUp: Resources = {};
  for (const container of spec?.initContainers ?? []) {
    if (container.restartPolicy === 'Always') sidecars = plus(sidecars, requested(container));
    else startUp = larger(startUp, plus(sidecars, requested(container)));
  }
  const running = plus(sidecars, ...(spec?.containers ?? []).map(requested));
  const whole = { ...larger(startUp, running), ...parseResources(spec?.resources?.requests) };
  return plus(whole, parseResources(spec?.overhead), { pods: 1000 });
}
