import { hasTaint, type NodeView } from '../kube/node.js';

/** EKS puts it on every node of a zone under a zonal shift, and cordons them. */
const ZONAL_SHIFT_TAINT = 'eks-arc-zonal-shift/impaired-zone';

export const shiftedZones = (nodes: readonly NodeView[]): string[] => [
  ...new Set(nodes.flatMap((node) => (node.zone && hasTaint(node, ZONAL_SHIFT_TAINT) ? node.zone : []))),
];
