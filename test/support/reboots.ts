import { removal } from './marks.js';

export const REBOOT = 'ec2:RebootInstances';
export const GPU = { cpu: '4', memory: '16Gi', pods: '110', 'nvidia.com/gpu': '1' };

/** A setting with reboots on, and a group of GPU nodes. */
export const rebooting = (keys = {}, group = {}) =>
  removal({ reboot: { enabled: true }, ...keys }, { groups: [{ name: 'web', size: 3, allocatable: GPU, ...group }] });

export const reboots = (world) => world.wire.callsTo(REBOOT).length;
