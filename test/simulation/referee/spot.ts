import { CORDON, taintOf, tolerates } from '../../../sandbox/cluster/matching.js';
import { SECOND } from '../../../shared/basics/time.js';
import type { View } from './view.js';

/** From a warning on the queue to the last eviction, whatever else is going on. */
const IN_TIME = 10 * SECOND;
/** From the end of a fault that hit the warning's way: the queue's next delivery, or the next sweep. */
const AFTER_A_FAULT = 70 * SECOND;

/** Unless someone has paused the reaper, the pods of a node with a Spot warning are asked to leave in time. */
export class SpotCheck {
  private readonly warnings = new Set<{ nodeName: string; at: number; pods: Set<string>; dueAt: number }>();
  private troubledUntil = 0;

  constructor(private readonly view: View) {}

  warned({ nodeName }) {
    const evictable = this.view.runningOn(nodeName).filter((pod) => !tolerates(pod, CORDON));
    const pods = new Set<string>(evictable.map(({ metadata }) => metadata.uid));
    const isTroubled = this.view.now() <= this.troubledUntil;
    const warning = {
      nodeName,
      at: this.view.now(),
      pods,
      dueAt: isTroubled ? this.troubledUntil + AFTER_A_FAULT : this.view.now() + IN_TIME,
    };
    this.warnings.add(warning);
    this.judgeWhenDue(warning);
  }

  evicted({ metadata: { uid } }) {
    for (const { pods } of this.warnings) pods.delete(uid);
  }

  /** Kubernetes or the bus failed or stalled, or a run was killed. Auto Scaling's faults are no excuse. */
  troubled(until) {
    this.troubledUntil = Math.max(this.troubledUntil, until);
    for (const warning of this.warnings) warning.dueAt = Math.max(warning.dueAt, until + AFTER_A_FAULT);
  }

  private judgeWhenDue(warning) {
    const { view } = this;
    if (view.now() < warning.dueAt)
      return view.world.after(warning.dueAt - view.now(), () => this.judgeWhenDue(warning));
    this.warnings.delete(warning);
    const late = view
      .runningOn(warning.nodeName)
      .find(({ metadata }) => warning.pods.has(metadata.uid) && !metadata.deletionTimestamp);
    const isAutoscalers = late && taintOf(view.node(warning.nodeName), 'ToBeDeletedByClusterAutoscaler');
    view.require(
      !late || isAutoscalers || view.pause.until > warning.at,
      `${late?.metadata.name} was not evicted in time after the Spot warning for ${warning.nodeName}`,
    );
  }
}
