import type { Taint } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../../shared/basics/collections.js';
import { SECOND } from '../../shared/basics/time.js';
import { type Hardware, type Machine, USUAL_HARDWARE } from '../cluster/machine.js';
import type { Draft } from '../cluster/types.js';

export const API_VERSION = 'karpenter.sh/v1';
export const FINALIZER = 'karpenter.sh/termination';
export const DISRUPTED: Taint = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };

/** A test may change any field at any time. Times are milliseconds. */
export interface NodePool extends Hardware {
  name: string;
  labels: StringMap;
  taints: Taint[];
  /** A static pool keeps this many nodes. Any other launches only for pods. */
  replicas?: number;
  /** The most nodes that it may have. */
  limit: number;
  /** A cordoned node with no shield is consolidated after this long. */
  consolidateAfter: number;
  repairs: boolean;
  /** False before Karpenter 1.15. */
  honoursDoNotRepair: boolean;
  expireAfter?: number;
  /** A node whose `image` is not the pool's is `Drifted`. With this, such nodes are replaced one at a time. */
  replacesDrifted?: boolean;
  machines: ClaimedMachine[];
  launched: number;
}

export interface ClaimedMachine extends Machine {
  group: NodePool;
  claimName: string;
  launchedAt: number;
  cordonedAt?: number;
  /** Set once its NodeClaim is being deleted. `call` is anybody's deletion but Karpenter's own. */
  ending?: 'call' | 'consolidation' | 'repair' | 'expiry' | 'drift' | 'scale-down';
  /** While Karpenter itself reboots it. */
  rebooting?: { bootId?: string; until: number };
  goneAt?: number;
}

export interface NodePoolOptions extends Partial<NodePool> {
  name: string;
  /** Nodes that are Ready from the start. */
  size?: number;
  autoMode?: boolean;
}

export const aNodePool = ({ size: _, autoMode, labels, ...options }: NodePoolOptions): NodePool => ({
  ...USUAL_HARDWARE,
  labels: {
    'karpenter.sh/nodepool': options.name,
    ...(autoMode && { 'eks.amazonaws.com/compute-type': 'auto' }),
    ...labels,
  },
  taints: [],
  limit: 100,
  consolidateAfter: 30 * SECOND,
  repairs: true,
  honoursDoNotRepair: true,
  machines: [],
  launched: 0,
  ...options,
});

export const aNodeClaim = (name: string, { labels, expireAfter }: NodePool): Draft => ({
  apiVersion: API_VERSION,
  kind: 'NodeClaim',
  metadata: { name, labels, finalizers: [FINALIZER] },
  spec: { expireAfter: expireAfter === undefined ? 'Never' : `${expireAfter / SECOND}s` },
});

/** Its budget leaves drifted nodes alone, unless it replaces them. */
export const aNodePoolObject = ({ name, replicas, replacesDrifted }: NodePool): Draft => ({
  apiVersion: API_VERSION,
  kind: 'NodePool',
  metadata: { name },
  spec: { replicas, disruption: { budgets: [{ nodes: replacesDrifted ? '1' : '0', reasons: ['Drifted'] }] } },
});

const definitionOf = (kind: string, plural: string, additionalPrinterColumns: object[] = []) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.karpenter.sh` },
  spec: {
    group: 'karpenter.sh',
    scope: 'Cluster',
    names: { kind, plural },
    versions: [
      {
        name: 'v1',
        served: true,
        storage: true,
        subresources: { status: {} },
        additionalPrinterColumns,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

/** As much of Karpenter's own definitions as its stand-in needs. */
export const DEFINITIONS = [
  definitionOf('NodeClaim', 'nodeclaims', [{ name: 'Node', type: 'string', jsonPath: '.status.nodeName' }]),
  definitionOf('NodePool', 'nodepools'),
];
