import { isEmpty, sameData } from '../../../shared/basics/collections.js';
import type { Clock } from '../../../shared/basics/time.js';
import { editNode, getNode } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import type { NodeEdit, NodeView } from '../../../shared/kube/node.js';
import { removalEdit } from '../../../shared/lifecycle/edit.js';
import { waitingWritesOf } from '../../../shared/lifecycle/life.js';
import { withSendingTime } from '../../../shared/lifecycle/notes.js';
import { NO_RECORD, type RemovalRecord, removalAnnotation } from '../../../shared/lifecycle/record.js';
import { ROLL_ANNOTATION } from '../../../shared/names/keys.js';
import type { ReadBacks } from '../../../shared/run/read-backs.js';
import { noteReadBack } from '../../../shared/run/read-backs.js';
import { dismissAll, reportsAnnotation } from '../../../shared/state/reports.js';
import { peek } from '../../../shared/state/stored.js';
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
  /** When a write of this plan that starts a quiet period was seen to have landed. */
  waitBeganAt?: number;

  private isFirstWrite = true;
  private firstSentAt?: number;

  constructor(
    private readonly kube: KubeClient,
    private readonly plan: NodePlan,
    private readonly clock: Clock,
    private readonly readBacks: ReadBacks,
  ) {
    const { node, stored } = plan.state;
    this.node = node;
    this.record = stored === NO_RECORD ? undefined : stored;
  }

  /** Gives whether anything had to be written. Without a decision, the published status stays as it is. */
  async write(next: RemovalRecord, decision?: Decision): Promise<boolean> {
    this.firstSentAt ??= this.clock.now();
    const stamped = withSendingTime(next, this.plan.state.stored, this.firstSentAt);
    const record = next === NO_RECORD ? undefined : { ...stamped, status: decision ?? this.record?.status };
    const edit = this.withExtras(removalEdit(this.node, this.record, record));
    if (isEmpty(edit)) return false;
    const edited = await editNode(this.kube, this.node, edit);
    if (!edited) throw new NodeChangedError();
    const now = this.clock.now();
    if (noteReadBack(this.readBacks, edited.uid, waitingWritesOf(edited), now)) this.waitBeganAt = now;
    this.node = edited;
    this.record = record;
    this.isFirstWrite = false;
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
      // An earlier try may have landed, and a later write must start from what the node really carries.
      this.node = node;
      this.record = peek(removalAnnotation, node);
      await this.write(next, decision);
    }
  }

  private withExtras(edit: NodeEdit): NodeEdit {
    const { dismissReports, dropTaints = [], addTaints = [], annotations, state } = this.plan;
    if (!this.isFirstWrite) return edit;
    if (dropTaints.length > 0)
      edit.taints = [...(edit.taints ?? this.node.taints).filter((taint) => !dropTaints.includes(taint)), ...addTaints];
    if (annotations) edit.annotations = { ...edit.annotations, ...annotations };
    if (dismissReports)
      edit.annotations = {
        ...edit.annotations,
        ...(ROLL_ANNOTATION in this.node.annotations && { [ROLL_ANNOTATION]: null }),
        ...reportsAnnotation.write(this.node, dismissAll(state.log, this.clock.now())),
      };
    return edit;
  }
}

export const isNews = (known: RemovalRecord['status'], decision: Decision): boolean =>
  // Such a sentence changes with every pod that exits or starts.
  ['exits', 'workload'].includes(traitsOf(decision).awaits)
    ? known?.reason !== decision.reason
    : !sameData(known, decision);
