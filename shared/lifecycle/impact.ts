import type { NodeView } from '../kube/node.js';
import type { Remedy } from '../names/remedies.js';
import type { Life } from './life.js';
import { isInOurStandby, mayBeGoing, mayBeInOurStandby, quarantinedAt, rebootOf } from './life.js';

/** What a removal has cost the node's group so far. */
export type Impact =
  | 'none'
  /** Pods were asked to leave, but the machine could serve again at once. */
  | 'podsEvicted'
  /** The machine is rebooting or in Standby, or may be. */
  | 'outOfService'
  /** The machine is shutting down, or may be. */
  | 'maybeGone'
  /** The machine is in quarantine, and its group has been told to launch another. */
  | 'replaced';

/** What each remedy has done to the machine. All are asked, because a mark can change its remedy half way. */
const BY_REMEDY: Record<Remedy, (life: Life, node: NodeView) => Impact | undefined> = {
  replace: (life) => (mayBeGoing(life) ? 'maybeGone' : undefined),
  quarantine: (life) => (quarantinedAt(life) !== undefined && isInOurStandby(life) ? 'replaced' : undefined),
  reboot(life, { bootId, ready }) {
    const reboot = rebootOf(life);
    return reboot && (bootId === reboot.bootId || !ready) ? 'outOfService' : undefined;
  },
};

function impactOfPhase(life: Life, now: number): Impact {
  switch (life.phase) {
    case 'unmarked':
    case 'releasing':
      return 'none';
    case 'marked':
    case 'awaitingReplacement':
    case 'emptying':
    case 'emptied':
      if (mayBeInOurStandby(life, now)) return 'outOfService';
      return (life.stored.podsEvicted ?? life.stored.drainingSince) === undefined ? 'none' : 'podsEvicted';
    case 'rebooting':
    case 'quarantined':
      return 'outOfService';
    case 'outcomeUnknown':
    case 'leaving':
      return 'maybeGone';
  }
}

export const impactOf = (life: Life, node: NodeView, now: number): Impact =>
  Object.values(BY_REMEDY)
    .map((impact) => impact(life, node))
    .find(Boolean) ?? impactOfPhase(life, now);

/** A slot may go to another node only while this node's machine certainly still serves its group. */
export const mayLoseSlot = (impact: Impact): boolean => impact === 'none' || impact === 'podsEvicted';
