import type { NodeView } from '../kube/node.js';
import { DO_NOT_DISRUPT, DO_NOT_REPAIR, SCALE_DOWN_DISABLED } from '../names/keys.js';
import type { Machine } from './machine.js';

/** All that a planner may know of whoever runs a group. */
export interface ProviderTraits {
  name: 'Auto Scaling' | 'Karpenter';
  /** A group launches a machine for each that leaves. Otherwise it launches only for pods that need room. */
  keepsSize: boolean;
  canShrink: boolean;
  hasStandby: boolean;
  canReboot: boolean;
  /** It removes nodes by itself all the time, and those count against our slots. */
  sharesSlots: boolean;
  /** The annotations that keep its autoscaler off a node whose jobs we wait for. */
  shieldsFor(node: NodeView): string[];
}

export const AUTO_SCALING: ProviderTraits = {
  name: 'Auto Scaling',
  keepsSize: true,
  canShrink: true,
  hasStandby: true,
  canReboot: true,
  sharesSlots: false,
  // Cluster Autoscaler ignores a cordon, and evicts the jobs of a node whose use has fallen.
  shieldsFor: () => [SCALE_DOWN_DISABLED],
};

export const KARPENTER: ProviderTraits = {
  name: 'Karpenter',
  keepsSize: false,
  canShrink: false,
  hasStandby: false,
  canReboot: false,
  sharesSlots: true,
  // A node that is not Ready runs no job to wait for, so Karpenter may repair it.
  shieldsFor: ({ ready }) => (ready ? [DO_NOT_DISRUPT, DO_NOT_REPAIR] : [DO_NOT_DISRUPT]),
};

export interface Provider {
  /** A machine that has already gone counts as removed. After `atMinimum` nothing has happened. */
  remove(machine: Machine, options: { shrink: boolean }): Promise<'removed' | 'atMinimum'>;
}
