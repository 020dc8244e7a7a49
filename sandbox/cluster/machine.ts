import type { Taint } from 'kubernetes-types/core/v1.js';
import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import type { StringMap } from '../../shared/basics/collections.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';

/** What a group or a NodePool launches, and how fast. Times are milliseconds. */
export interface Hardware {
  instanceType: string;
  image: string;
  allocatable: StringMap;
  /** From the launch until the node is Ready. It registers, unready, after three quarters of that. */
  bootTime: number;
  /** From Ready until the device plugin reports the GPUs, after every boot. */
  gpuDelay: number;
  /** From the reboot call until the node is Ready again. */
  rebootTime: number;
  shutdownTime: number;
  /** The kubelet ends its pods when the machine shuts down. Otherwise they run on after a reboot. */
  gracefulShutdown?: boolean;
  /** The label `app` of the pod without which a node has no GPUs. */
  devicePlugin?: string;
}

export const USUAL_HARDWARE: Hardware = {
  instanceType: 'm7i.xlarge',
  image: 'ami-00000000000000001',
  allocatable: { cpu: '4', memory: '16Gi', pods: '110' },
  bootTime: 70 * SECOND,
  gpuDelay: 90 * SECOND,
  rebootTime: 3 * MINUTE,
  shutdownTime: 30 * SECOND,
};

/** An EC2 instance with a kubelet, whoever launched it. */
export interface Machine extends Pick<Hardware, 'instanceType' | 'image' | 'allocatable'> {
  id: string;
  nodeName: string;
  group: Hardware & { name: string };
  zone: string;
  tags: StringMap;
  /** What its Node registers with. */
  taints: Taint[];
  labels: StringMap;
  ownership?: Pick<ObjectMeta, 'ownerReferences' | 'finalizers'>;
  registersAt: number;
  /** When it is first Ready. */
  joinsAt: number;
  /** The times at which it was told to reboot. */
  reboots: number[];
  /** Its Node stays, and is unreachable. */
  isStopped?: boolean;
}

/** The part of a new machine that follows from its hardware. */
export const booting = ({ instanceType, image, allocatable, bootTime }: Hardware, now: number) => ({
  instanceType,
  image,
  allocatable,
  registersAt: now + bootTime * 0.75,
  joinsAt: now + bootTime,
  reboots: [],
});

export const instanceId = (serial: number): string => `i-${serial.toString(16).padStart(17, '0')}`;
