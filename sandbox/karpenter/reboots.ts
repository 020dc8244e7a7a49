import type { Taint } from 'kubernetes-types/core/v1.js';
import { MINUTE } from '../../shared/basics/time.js';
import type { Api } from '../cluster/api.js';
import { isReady } from '../cluster/matching.js';
import type { Node } from '../cluster/types.js';
import type { Timeline } from '../timeline.js';
import type { ClaimedMachine } from './resources.js';

const REBOOTING: Taint = { key: 'karpenter.sh/rebooting', effect: 'NoSchedule' };
const PATIENCE = 20 * MINUTE;

/** Karpenter's own reboot, from version 1.15. */
export async function beginReboot(machine: ClaimedMachine, api: Api, clock: Timeline): Promise<void> {
  const bootId = (await api.node(machine.nodeName))?.status.nodeInfo?.bootID;
  machine.rebooting = { bootId, until: clock.now() + PATIENCE };
  await api.editTaints(machine.nodeName, (taints) => [...taints, REBOOTING]);
  machine.reboots.push(clock.now());
}

/** The taint goes when the node is back, or when Karpenter gives up. */
export async function followReboot(machine: ClaimedMachine, node: Node, api: Api, clock: Timeline): Promise<void> {
  const { bootId, until = 0 } = machine.rebooting ?? {};
  const isBack = isReady(node) && node.status.nodeInfo?.bootID !== bootId;
  if (!isBack && !clock.hasCome(until)) return;
  machine.rebooting = undefined;
  await api.editTaints(machine.nodeName, (taints) => taints.filter(({ key }) => key !== REBOOTING.key));
}
