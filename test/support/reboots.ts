import { removal } from './marks.js';

export const REBOOT = 'ec2:RebootInstances';
export const GPU = { cpu: '4', memory: '16Gi', pods: '110', 'nvidia.com/gpu': '1' };

/** A setting with reboots on, and a group of GPU nodes. */
export const rebooting = (keys = {}, group = {}) =>
  removal({ reboot: { enabled: true }, ...keys }, { groups: [{ name: 'web', size: 3, allocatable: GPU, ...group }] });

export const reboots = (world) => world.wire.callsTo(REBOOT).length;

/** Gives a probe that holds once the node is Ready with another boot id than it has now. */
export async function hasBootedAgain(world, name = 'web-1') {
  const bootId = async () => (await world.node(name)).status.nodeInfo.bootID;
  const first = await bootId();
  return async () => (await bootId()) !== first && (await world.readyNodes()).includes(name);
}

/** A checker's event that asks for a reboot of web-1. */
export const sick = (world) => world.report('web-1', { reason: 'Xid46', remedy: 'reboot' });
