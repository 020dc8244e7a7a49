import { isEmpty, sameData } from '../../../shared/basics/collections.js';
import type { Clock } from '../../../shared/basics/time.js';
import { editNode, getNode, SLOW_WRITE } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import type { NodeEdit, NodeView } from '../../../shared/kube/node.js';
import { removalEdit } from '../../../shared/lifecycle/edit.js';
import { withNewWaitsFrom } from '../../../shared/lifecycle/notes.js';
import { NO_RECORD, type RemovalRecord } from '../../../shared/lifecycle/record.js';
import { dismissAll, reportsAnnotation } from '../../../shared/state/reports.js';
import type { NodePlan } from '../model/node-plan.js';
import type { Decision } from '../model/reasons.js';
import { traitsOf } from '../model/reasons.js';

/** How many nodes are written at once. */
export const NODES_AT_ONCE = 32;

/** The node is no longer as the plan saw it, so the plan is void. */
export class NodeChangedError extends Error {
  override readonly name = 'NodeChangedError';
}

/** Writes one plan's records to its node, each on condition that nobody else has written in between. */
export class NodeWriter {
  node: NodeView;
  record: RemovalRecord | undefined;
  /** A write that starts a wait was slow, and the node may still show the time at which it was sent. */
  mayShowEarlyStart = false;
  private isFirstWrite = true;
  private waitsFrom?: number;

  constructor(
    private readonly kube: KubeClient,
    private readonly plan: NodePlan,
    private readonly clock: Clock,
  ) {
    const { node, stored } = plan.state;
    this.node = node;
    this.record = stored === NO_RECORD ? undefined : stored;
  }

  /** Gives whether anything had to be written. Without a decision, the published status stays as it is. */
  async write(next: RemovalRecord, decision?: Decision): Promise<boolean> {
    const before = this.plan.state.stored;
    this.waitsFrom ??= this.clock.now();
    const { waitsFrom } = this;
    const stamped = withNewWaitsFrom(next, before, waitsFrom);
    const record = next === NO_RECORD ? undefined : { ...stamped, status: decision ?? this.record?.status };
    const startsWait = this.isFirstWrite && !sameData(stamped, withNewWaitsFrom(next, before, 0));
    const edit = this.withExtras(removalEdit(this.node, this.record, record));
    if (isEmpty(edit)) return false;
    const edited = await editNode(this.kube, this.node, edit).finally(() => {
      this.mayShowEarlyStart ||= startsWait && this.clock.now() - waitsFrom > SLOW_WRITE;
    });
    if (!edited) throw new NodeChangedError();
    this.node = edited;
    this.record = record;
    this.isFirstWrite = false;
    if (startsWait && this.mayShowEarlyStart) {
      this.waitsFrom = undefined;
      await this.write(next, decision);
      this.mayShowEarlyStart = false;
    }
    return true;
  }

  /** For the outcome of a call to AWS, which is worth keeping even if the node has changed meanwhile. */
  async writeOutcome(next: RemovalRecord, decision?: Decision): Promise<void> {
    try {
      await this.write(next, decision);
    } catch (error) {
      if (!(error instanceof NodeChangedError)) throw error;
      const node = await getNode(this.kube, this.node.name);
      if (node?.uid !== this.node.uid) return;
      this.node = node;
      await this.write(next, decision);
    }
  }

  private withExtras(edit: NodeEdit): NodeEdit {
    const { dismissReports, dropTaints = [], annotations, state } = this.plan;
    if (!this.isFirstWrite) return edit;
    if (dropTaints.length > 0)
      edit.taints = (edit.taints ?? this.node.taints).filter((taint) => !dropTaints.includes(taint));
    if (annotations) edit.annotations = { ...edit.annotations, ...annotations };
    if (dismissReports)
      edit.annotations = {
        ...edit.annotations,
        ...reportsAnnotation.write(this.node, dismissAll(state.log, this.clock.now())),
      };
    return edit;
  }
}

export const isNews = (known: RemovalRecord['status'], decision: Decision): boolean =>
  // A drain's sentence changes with every pod that exits.
  traitsOf(decision).awaits === 'exits' ? known?.reason !== decision.reason : !sameData(known, decision);
