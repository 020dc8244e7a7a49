import { MINUTE, SECOND } from '../../shared/basics/time.js';
import type { Api } from '../cluster/api.js';
import type { Kubelet } from '../cluster/kubelet.js';
import { CORDON, tolerates } from '../cluster/matching.js';
import type { Timeline } from '../timeline.js';
import type { Fleet } from './fleet.js';
import { EKS_HOOK, type Instance } from './groups.js';

const REACTS_AFTER = 10 * SECOND;
const GIVES_UP_AFTER = 15 * MINUTE;

/** What EKS does behind its own hook: it drains the node, and then lets it go. A dead node waits for the hook's timeout. */
export class EksDrain {
  private readonly startedAt = new WeakMap<Instance, number>();
  private readonly cordoned = new WeakSet<Instance>();

  constructor(
    private readonly fleet: Fleet,
    private readonly api: Api,
    private readonly kubelet: Kubelet,
    private readonly clock: Timeline,
  ) {}

  async tick(): Promise<void> {
    for (const instance of this.fleet.instances()) {
      if (!instance.awaitedHooks.has(EKS_HOOK) || this.kubelet.dead.has(instance.nodeName)) continue;
      const startedAt = this.startedAt.get(instance) ?? this.clock.now();
      this.startedAt.set(instance, startedAt);
      if (!this.clock.hasCome(startedAt + REACTS_AFTER)) continue;
      if (this.clock.hasCome(startedAt + GIVES_UP_AFTER) || (await this.drain(instance)))
        this.fleet.completeHook(instance, EKS_HOOK);
    }
  }

  /** Gives whether the node is empty. */
  private async drain(instance: Instance): Promise<boolean> {
    if (!this.cordoned.has(instance)) await this.api.patchNode(instance.nodeName, { spec: { unschedulable: true } });
    this.cordoned.add(instance);
    const pods = await this.api.workloadOn(instance.nodeName);
    // A pod that tolerates the cordon would come back for ever.
    const evictable = pods.filter((pod) => !tolerates(pod, CORDON));
    for (const pod of evictable) await this.api.evict(pod);
    return evictable.length === 0;
  }
}
