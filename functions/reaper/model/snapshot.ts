import type { NodeView } from '../../../shared/kube/node.js';
import type { PodView } from '../../../shared/kube/pod.js';
import type { Group } from '../../../shared/machines/group.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import type { Controls } from '../../../shared/state/controls.js';
import type { History } from '../../../shared/state/history.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { WorkloadReadings } from './workloads.js';

export interface ObservedGroup extends Group {
  /** What else is replacing or freezing its nodes, as the end of a sentence. */
  busyWith?: string;
  /** Some fact about it could not be read. */
  readError?: string;
  /** Its launches are suspended or fail. Read only for a group with an idle node. */
  launchesFail?: boolean;
  /** The size that the pools function has asked for in the last minutes. */
  askedSize?: number;
}

/** A pod with a controller that waits for the scheduler to find it a node. */
export interface UnplacedPod {
  name: string;
  controller: string;
  createdAt: number;
}

/** All that one plan is made from. */
export interface Snapshot {
  /** Taken before the first read, so every fact here is at least this fresh. */
  now: number;
  nodes: NodeView[];
  /** By node name, for marked nodes only. Text is the cause of a failed read. */
  pods: Map<string, PodView[] | string>;
  /** Read only while a slot waits for evicted pods to find room. Undefined if they are not known. */
  unplaced?: UnplacedPod[];
  workloads: WorkloadReadings;
  groups: ObservedGroup[];
  ledger: Ledger;
  controls: Controls;
  history: History;
  /** The run adds to it, and a plan only reads it. */
  readBacks: ReadBacks;
  /** By UID: nodes that an earlier pass is still working on, so they may no longer be as they were read. */
  slowNodes?: ReadonlySet<string>;
}
