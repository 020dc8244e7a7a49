import type { Config } from '../../shared/config/schema.js';
import type { NodeView, Taint } from '../../shared/kube/node.js';
import { isOwnTaint, removalAnnotation } from '../../shared/lifecycle/record.js';
import { BAD_TAINT } from '../../shared/names/keys.js';
import { formatMarkValue, type MarkValue, parseMarkValue } from '../../shared/names/mark-value.js';
import { atMost } from '../../shared/names/modes.js';
import { peek } from '../../shared/state/stored.js';

/** In these the marked nodes take turns, and those that wait must still take new pods. */
const ROLLING_MODES = ['rotate', 'surge', 'drain'];

/** What `mark` was asked to put on. */
export interface MarkRequest extends MarkValue {
  isOfSeveral: boolean;
  timeAdded: string;
}

/**
 * Asking for a harsher mode must not end a machine that was to be kept or rebooted, and asking for another remedy must
 * not evict a job that was being waited for. So that half of an earlier mark stays.
 */
function valueOn(node: NodeView, { mode, remedy }: MarkRequest): MarkValue {
  const earlier = node.taints.find(({ key }) => key === BAD_TAINT);
  const had = parseMarkValue(earlier?.value);
  // A person's force overrides a pod's protection, which a report's does not.
  const isByReport = earlier !== undefined && isOwnTaint(earlier, peek(removalAnnotation, node));
  const hadMode = had.mode && isByReport ? atMost(had.mode, 'drain') : had.mode;
  return { mode: mode ?? (remedy && hadMode), remedy: remedy ?? had.remedy };
}

export function markFor(node: NodeView, request: MarkRequest, { removal }: Config): Taint {
  const value = valueOn(node, request);
  const isRoll = request.isOfSeveral && ROLLING_MODES.includes(value.mode ?? removal.mode);
  return {
    key: BAD_TAINT,
    value: formatMarkValue(value) || undefined,
    effect: isRoll ? 'PreferNoSchedule' : 'NoSchedule',
    timeAdded: request.timeAdded,
  };
}

export const withMark = (node: NodeView, request: MarkRequest, config: Config): Taint[] => [
  ...node.taints.filter(({ key }) => key !== BAD_TAINT),
  markFor(node, request, config),
];
