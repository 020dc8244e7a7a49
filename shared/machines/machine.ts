export type MachineState =
  | 'starting'
  | 'serving'
  | 'enteringStandby'
  | 'standby'
  /** It is being ended, but waits for a termination hook. */
  | 'awaitingDrain'
  | 'leaving'
  /** Someone else is doing something to it. */
  | 'other';

/** An instance, as its group knows it. */
export interface Machine {
  id: string;
  state: MachineState;
  /** The provider's own word for the state, for people to read. */
  stateName: string;
  zone?: string;
  /** The id of its AMI. */
  image?: string;
  /** What launched it, such as `web:7` for a launch template's version. */
  launchedFrom?: string;
  /** Someone has protected it from scale-in. */
  isProtected?: boolean;
  /** The object through which Karpenter runs it. */
  nodeClaim?: { name: string; uid: string };
  /** It is known to come from another launch template, or version, than the group now uses. */
  outdated?: boolean;
}

export const isLeaving = (machine: Machine | undefined): boolean =>
  machine?.state === 'leaving' || machine?.state === 'awaitingDrain';

export const isStandby = (machine: Machine | undefined): boolean =>
  machine?.state === 'standby' || machine?.state === 'enteringStandby';

/** Whether it counts towards its group's desired size. */
export const isMember = (machine: Machine | undefined): boolean =>
  machine?.state === 'serving' || machine?.state === 'starting';
