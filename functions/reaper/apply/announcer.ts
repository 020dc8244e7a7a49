import pMap from 'p-map';
import { postEvent } from '../../../shared/kube/events.js';
import { NODE_DECISION, type NodeDecisionEvent } from '../../../shared/names/events.js';
import type { ClusterConfig } from '../../../shared/run/runtime.js';
import { bestEffort, type Runtime } from '../../../shared/run/runtime.js';
import type { NodePlan } from '../model/node-plan.js';
import type { Decision } from '../model/reasons.js';
import { traitsOf } from '../model/reasons.js';
import { NODES_AT_ONCE } from './node-writer.js';
import { tellPods } from './tell-pods.js';

const LONGEST_QUEUE = 200;

const isWarning = (decision: Decision, { state }: NodePlan): boolean =>
  traitsOf(decision).concern !== 'routine' || state.marks.some(({ effect }) => effect === 'NoExecute');

export const detailOf = (
  { state: { node, group }, next }: NodePlan,
  decision: Decision,
  { cluster, dryRun }: ClusterConfig,
) =>
  ({
    name: node.name,
    ...decision,
    cluster,
    dryRun,
    group: group?.name,
    instanceId: node.instanceId,
    mode: next.mode,
    remedy: next.remedy,
  }) satisfies NodeDecisionEvent['detail'];

interface Announcement {
  plan: NodePlan;
  decision: Decision;
  /** Undefined when the node keeps no record of what was said: then the Event's name prevents repeats. */
  occasion?: string;
}

/** Tells people of new decisions: a Kubernetes Event, a log line and an EventBridge event. */
export class Announcer {
  private sending: Promise<void> = Promise.resolve();
  private queue: Announcement[] = [];

  constructor(private readonly runtime: Runtime) {}

  add(plan: NodePlan, decision: Decision, occasion?: string): void {
    this.queue.push({ plan, decision, occasion });
    if (this.queue.length >= LONGEST_QUEUE) void this.flush();
  }

  /** Sends what is queued, in order, while the run goes on. The result resolves when all so far has been sent. */
  flush(): Promise<void> {
    const batch = this.queue.splice(0);
    this.sending = this.sending.then(() => this.send(batch));
    return this.sending;
  }

  private async send(batch: readonly Announcement[]): Promise<void> {
    const details = await pMap(batch, (announcement) => this.post(announcement), { concurrency: NODES_AT_ONCE });
    const events = details.flatMap((detail) => (detail ? [{ 'detail-type': NODE_DECISION, detail } as const] : []));
    await bestEffort(this.runtime.log, 'publish decisions', this.runtime.bus.publish(events));
  }

  private async post({ plan, decision, occasion }: Announcement): Promise<NodeDecisionEvent['detail'] | undefined> {
    const { kube, clock, log, config } = this.runtime;
    const { node } = plan.state;
    const event = {
      about: { kind: 'Node', name: node.name, uid: node.uid } as const,
      reason: decision.reason,
      message: config.dryRun ? `Dry run, would ${decision.action}: ${decision.message}` : decision.message,
      warning: isWarning(decision, plan),
      occasion,
    };
    const isNew = await bestEffort(log, 'post an Event', postEvent(kube, event, clock.now()));
    if (isNew === false && occasion === undefined) return undefined;
    if (!config.dryRun) await tellPods(this.runtime, plan.state, plan.keptBy ?? [], 'keepsNode');
    const detail = detailOf(plan, decision, config);
    log.info('Node decision', detail);
    // The step `askGates` puts each question on the bus, once.
    return traitsOf(decision).awaits === 'gate' && !config.dryRun ? undefined : detail;
  }
}
