import type { ContainerState, PodCondition, PodStatus } from 'kubernetes-types/core/v1.js';
import { timestamp } from '../../shared/basics/time.js';
import type { Timeline } from '../timeline.js';
import { type Api, podPath } from './api.js';
import { isFinished } from './matching.js';
import { type Script, scriptOf } from './script.js';
import type { Pod } from './types.js';

const NEVER = Number.POSITIVE_INFINITY;

interface Life extends Script {
  boundAt: number;
  deletedAt?: number;
}

function statusWith(pod: Pod, state: ContainerState, status: PodStatus): PodStatus {
  const name = pod.spec.containers[0]?.name ?? '';
  const container = { name, image: 'example', imageID: '', restartCount: 0, ready: 'running' in state, state };
  return { ...status, containerStatuses: [container] };
}

/** The kubelets' work on pods: each starts, ends and exits as its script says. */
export class PodRunner {
  private readonly lives = new Map<string, Life>();

  constructor(
    protected readonly api: Api,
    protected readonly clock: Timeline,
  ) {}

  setStatus(pod: Pod, status: PodStatus): Promise<unknown> {
    return this.api.patch(`${podPath(pod)}/status`, { status });
  }

  finish(pod: Pod): Promise<unknown> {
    const terminated = { exitCode: 0, finishedAt: timestamp(this.clock.now()) };
    return this.setStatus(pod, statusWith(pod, { terminated }, { phase: 'Succeeded', conditions: [] }));
  }

  removePod(pod: Pod): Promise<unknown> {
    return this.api.call('DELETE', podPath(pod), { gracePeriodSeconds: 0 });
  }

  /** Gives the write that is due, if any. */
  protected run(pod: Pod): Promise<unknown> | undefined {
    const { uid, deletionTimestamp } = pod.metadata;
    const life = this.lives.get(uid) ?? { ...scriptOf(pod), boundAt: this.clock.now() };
    this.lives.set(uid, life);
    const { boundAt, failsWith, startsAfter = failsWith ? NEVER : 0, runsFor = NEVER, exitTakes = 0 } = life;
    if (deletionTimestamp) {
      life.deletedAt ??= this.clock.now();
      const exitsAt = Math.min(life.deletedAt + exitTakes, Date.parse(deletionTimestamp));
      return this.clock.hasCome(exitsAt) ? this.removePod(pod) : undefined;
    }
    if (isFinished(pod)) return undefined;
    if (pod.status.phase === 'Running')
      return this.clock.hasCome(boundAt + startsAfter + runsFor) ? this.finish(pod) : undefined;
    if (this.clock.hasCome(boundAt + startsAfter)) return this.start(pod, life);
    return pod.status.containerStatuses ? undefined : this.keepWaiting(pod, life);
  }

  private start(pod: Pod, life: Life): Promise<unknown> {
    const running = { startedAt: timestamp(this.clock.now()) };
    return this.setStatus(pod, statusWith(pod, { running }, { phase: 'Running', ...this.progress(life, 'True') }));
  }

  /** A failed mount shows only as an Event. To the pod's status it looks like an image pull. */
  private async keepWaiting(pod: Pod, life: Life): Promise<void> {
    const { failsWith } = life;
    const isEventOnly = failsWith === undefined || failsWith.startsWith('Failed');
    const waiting = { reason: isEventOnly ? 'ContainerCreating' : failsWith };
    await this.setStatus(pod, statusWith(pod, { waiting }, this.progress(life, 'False')));
    if (!isEventOnly) return;
    const { name, namespace, uid } = pod.metadata;
    const now = timestamp(this.clock.now());
    const event = {
      metadata: { generateName: `${name}.`, namespace },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid },
      source: { component: 'kubelet', host: pod.spec.nodeName },
      type: failsWith ? 'Warning' : 'Normal',
      reason: failsWith ?? 'Pulling',
      message: failsWith ? 'timed out waiting for the condition' : 'Pulling image "example"',
      firstTimestamp: now,
      lastTimestamp: now,
    };
    await this.api.create('events', event);
  }

  private progress({ boundAt }: Life, status: 'True' | 'False'): PodStatus {
    const conditions: PodCondition[] = [
      { type: 'PodScheduled', status: 'True', lastTransitionTime: timestamp(boundAt) },
      { type: 'PodReadyToStartContainers', status },
      { type: 'Ready', status },
    ];
    return { startTime: timestamp(boundAt), conditions };
  }
}
