// How an autoscaler judges whether a pod would fit on a node, which may be one that it has yet to launch.
import { selectsNode, tolerates } from './matching.js';
import { shortage } from './resources.js';
import type { Node, Pod } from './types.js';

export interface Room {
  labels: Node['metadata']['labels'];
  taints: Node['spec']['taints'];
  allocatable: Node['status']['allocatable'];
  pods: Pod[];
}

export const takes = ({ labels, taints = [], allocatable = {}, pods }: Room, pod: Pod): boolean =>
  selectsNode(pod, { metadata: { labels } }) &&
  taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(pod, taint)) &&
  !shortage(allocatable, pods, pod);

export const isUnschedulable = ({ status }: Pod): boolean =>
  status.conditions?.some(({ reason }) => reason === 'Unschedulable') === true;
