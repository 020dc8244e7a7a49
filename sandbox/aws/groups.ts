import type { Activity } from '@aws-sdk/client-auto-scaling';
import type { Taint as EksTaint } from '@aws-sdk/client-eks';
import type { StringMap } from '../../shared/basics/collections.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { type Hardware, type Machine, USUAL_HARDWARE } from '../cluster/machine.js';
import { CLUSTER, ZONES } from '../loopback.js';

/** EKS's own termination hook, which every managed group has. */
export const EKS_HOOK = 'Terminate-LC-Hook';

export const EKS_LAUNCH_HOOK = 'Launch-LC-Hook';

export interface Hook {
  name: string;
  timeout: number;
}

export interface Nodegroup {
  status: string;
  taints: EksTaint[];
  labels: StringMap;
  tags: StringMap;
  nodeRepairConfig?: { enabled: boolean };
}

/** An Auto Scaling group. A test may change any field at any time. Times are milliseconds. */
export interface Group extends Hardware {
  /** The Auto Scaling group's name. */
  id: string;
  name: string;
  /** Sizes count units, of which each instance has `weight`, or one. */
  min: number;
  max: number;
  desired: number;
  weight?: number;
  capacityType?: 'units' | 'vcpu' | 'memory-mib';
  createdAt: number;
  tags: StringMap;
  /** The keys of the tags that new instances get. */
  propagated: string[];
  nodegroup?: Nodegroup;
  zones: string[];
  /** The version that it launches. */
  templateVersion: number;
  /** The versions of its launch template, from version 1. */
  templateVersions: Pick<Hardware, 'image'>[];
  /** It names its template's version as `$Latest` or as `$Default`, so Describe does not show a new one. */
  followsLatest?: boolean;
  followsDefault?: boolean;
  /** Its instances come from a template that an override names. */
  overridesTemplate?: boolean;
  /** The template takes its image from this SSM parameter, so `image` can change while the version does not. */
  imageParameter?: string;
  /** It launches from the configuration of this name, and has no template. */
  launchConfiguration?: string;
  /** Describe gives each instance's `ImageId`, which the real one usually leaves out. */
  showsImageId?: boolean;
  /** How long a new instance waits in `Pending:Wait` for EKS's launch hook. */
  launchHookTime?: number;
  /** Stopped instances, which it starts before it launches any. It has `size` of them at first, and does not refill. */
  warmPool?: { size?: number; reuseOnScaleIn?: boolean };
  /** How long an instance is `EnteringStandby`. With a load balancer it is 5 minutes. */
  standbyTime: number;
  /** False: new instances never register. */
  joins: boolean;
  /** False: they register, and stay unready. */
  turnsReady: boolean;
  /** Every launch fails with this message. */
  launchError?: string;
  /** The name of the next node, in place of `name-number`. */
  nextNodeName?: string;
  refreshing?: boolean;
  /** Suspended processes: `Launch`, `Terminate`, `AZRebalance`. */
  suspended: string[];
  hooks: Hook[];
  instances: Instance[];
  /** How many instances it has ever had. */
  launched: number;
  /** The oldest first. */
  activities: Activity[];
  unevenSince?: number;
  /** The instance that AZRebalance has launched, and will end another one for. */
  rebalancingWith?: Instance;
}

export type State =
  | 'Pending'
  | 'Pending:Wait'
  | 'InService'
  | 'EnteringStandby'
  | 'Standby'
  | 'Terminating:Wait'
  | 'Terminating'
  | 'Warmed:Pending:Wait'
  | 'Warmed:Pending'
  | 'Warmed:Stopped';

export interface Instance extends Machine {
  group: Group;
  state: State;
  /** When a state that passes by itself is over. */
  stateEndsAt: number;
  /** The scaling activity that ends with that state. */
  activity?: Activity;
  /** The hooks that it waits for, each with the time at which it stops waiting. */
  awaitedHooks: Map<string, number>;
  weight?: number;
  templateVersion: number;
  launchConfiguration?: string;
  /** From scale-in. */
  isProtected?: boolean;
  launchedAt: number;
  /** How often a terminate call for it has lowered the desired size. */
  decrements: number;
}

export interface GroupOptions extends Partial<Group> {
  name: string;
  /** Instances that are in service from the start. */
  size?: number;
  managed?: boolean;
  cluster?: string;
  /** The node group's. */
  taints?: EksTaint[];
}

export function aGroup(options: GroupOptions, serial: number, now: number): Group {
  const { name, size = 0, managed = true, cluster = CLUSTER, taints = [], hooks = [], tags: given, ...rest } = options;
  const eksTags = managed && { 'eks:cluster-name': cluster, 'eks:nodegroup-name': name };
  const tags = { [`kubernetes.io/cluster/${cluster}`]: 'owned', ...eksTags, ...given };
  const weight = options.weight ?? 1;
  return {
    ...USUAL_HARDWARE,
    id: managed ? `eks-${name}-${serial}` : name,
    name,
    min: 0,
    max: Math.max(100, size) * weight,
    desired: size * weight,
    createdAt: now,
    tags,
    propagated: Object.keys(tags),
    nodegroup: managed ? { status: 'ACTIVE', taints, labels: {}, tags: {} } : undefined,
    zones: ZONES,
    templateVersion: 1,
    templateVersions: [{ image: rest.image ?? USUAL_HARDWARE.image }],
    standbyTime: 90 * SECOND,
    joins: true,
    turnsReady: true,
    suspended: [],
    hooks: managed ? [{ name: EKS_HOOK, timeout: 30 * MINUTE }, ...hooks] : hooks,
    instances: [],
    launched: 0,
    activities: [],
    ...rest,
  };
}

export const isPending = ({ state }: Instance): boolean => state.startsWith('Pending');

export const isWarm = ({ state }: Instance): boolean => state.startsWith('Warmed');

/** Whether it counts towards the desired size. */
export const isMember = (instance: Instance): boolean => instance.state === 'InService' || isPending(instance);

export const isTerminating = ({ state }: Instance): boolean => state.startsWith('Terminating');

export const unitsOf = ({ weight = 1 }: Instance): number => weight;

export const capacityOf = ({ instances }: Group): number =>
  instances.reduce((sum, instance) => sum + (isMember(instance) ? unitsOf(instance) : 0), 0);

/** The members in each zone, the lightest zone first. */
export const byZone = ({ zones, instances }: Group): { zone: string; members: Instance[] }[] =>
  zones
    .map((zone) => ({ zone, members: instances.filter((each) => each.zone === zone && isMember(each)) }))
    .sort((a, b) => a.members.length - b.members.length);

export function isUneven(group: Group): boolean {
  const sizes = byZone(group).map(({ members }) => members.length);
  return Math.max(...sizes) - Math.min(...sizes) > 1;
}
