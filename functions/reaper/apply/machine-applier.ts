import { MINUTE } from '../../../shared/basics/time.js';
import { listNodes } from '../../../shared/kube/api.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Machine } from '../../../shared/machines/machine.js';
import { EKS_LIFECYCLE_HOOK } from '../../../shared/names/keys.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import type { MachineStep } from '../plan/machine-steps.js';
import { joinedInstances } from '../plan/missing-nodes.js';
import type { LeaseAndPauseCheck } from './lease-and-pause-check.js';

/** Makes the calls that concern a group or a machine, each at most once a minute. */
export class MachineApplier {
  private readonly doneAt = new Map<string, number>();

  constructor(
    private readonly runtime: Runtime,
    private readonly leaseCheck: LeaseAndPauseCheck,
  ) {}

  async apply(step: MachineStep): Promise<void> {
    const { clock, log } = this.runtime;
    const instanceId = 'machine' in step ? step.machine.id : undefined;
    const key = `${step.kind} ${instanceId ?? step.group.id}`;
    if (clock.now() - (this.doneAt.get(key) ?? 0) < MINUTE) return;
    this.doneAt.set(key, clock.now());
    // Hooks are served during a pause too.
    await this.leaseCheck.assertMayAct(undefined);
    await this.call(step);
    log.info('Machine step', { step: step.kind, group: step.group.name, instanceId });
  }

  private call(step: MachineStep): Promise<unknown> {
    const { autoScaling } = this.runtime;
    switch (step.kind) {
      case 'putHook':
        return autoScaling.putHook(step.group);
      case 'heartbeat':
        return autoScaling.heartbeat(step.group, step.machine.id);
      case 'completeHook':
        return autoScaling.completeHook(step.group, step.machine.id);
      case 'completeEksHook':
        return autoScaling.completeHook(step.group, step.machine.id, EKS_LIFECYCLE_HOOK);
      case 'terminateNodeless':
        return this.terminateNodeless(step.group, step.machine);
    }
  }

  /** The last look: the machine may have registered since the plan's list of nodes. */
  private async terminateNodeless(group: Group, machine: Machine): Promise<void> {
    const { kube, autoScaling } = this.runtime;
    if (joinedInstances((await listNodes(kube)).items)?.has(machine.id) !== false) return;
    await this.leaseCheck.assertMayAct(group);
    await autoScaling.remove(machine, { shrink: false });
  }
}
