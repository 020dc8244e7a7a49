// What other tools' annotations say about a pod. Each means here what it means to its own tool.

import type { Pod } from 'kubernetes-types/core/v1.js';
import { HOUR, MINUTE, SECOND, timeOf } from '../basics/time.js';
import { DO_NOT_DISRUPT } from '../names/keys.js';

/** Why a pod must not be evicted. */
export interface Protection {
  cause: string;
  until?: number;
}

const SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict';

const PROTECTING = [
  [SAFE_TO_EVICT, 'false'],
  [SAFE_TO_EVICT, 'on-completion'],
  [DO_NOT_DISRUPT, 'true'],
  ['karpenter.sh/do-not-evict', 'true'],
] as const;

const GO_UNITS: Record<string, number> = { h: HOUR, m: MINUTE, s: SECOND, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };
const GO_DURATION_PART = /(\d{1,12}(?:\.\d*)?|\.\d+)(ns|us|µs|ms|[hms])/gy;

/** Karpenter reads a duration as Go does, so `1d` is none. */
function parseGoDuration(text: string): number | undefined {
  const unsigned = text.replace(/^\+/, '');
  const parts = [...unsigned.matchAll(GO_DURATION_PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join('') !== unsigned) return undefined;
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (GO_UNITS[unit] ?? 0), 0);
}

const says = ({ metadata }: Pod, key: string, value: string): boolean =>
  metadata?.annotations?.[key]?.toLowerCase() === value;

/** For controllers that keep a pod on every node without being a DaemonSet. */
export const claimsToBeDaemon = (pod: Pod): boolean =>
  says(pod, 'cluster-autoscaler.kubernetes.io/daemonset-pod', 'true');

export function protectionOf(pod: Pod): Protection | undefined {
  const { metadata, status } = pod;
  const annotation = PROTECTING.find(([key, value]) => says(pod, key, value));
  if (annotation) return { cause: annotation.join('=') };
  if (!metadata?.ownerReferences?.length && !says(pod, SAFE_TO_EVICT, 'true'))
    return { cause: 'no owner would recreate it' };

  const text = metadata?.annotations?.[DO_NOT_DISRUPT] ?? '';
  const duration = parseGoDuration(text);
  if (!duration) return undefined;
  const startedAt = timeOf(status?.startTime);
  return { cause: `${DO_NOT_DISRUPT}=${text}`, until: startedAt && startedAt + duration };
}
