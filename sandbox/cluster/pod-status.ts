// A pod's status at each point of its life. Times are milliseconds.
import type { ContainerState, ContainerStatus, PodStatus } from 'kubernetes-types/core/v1.js';
import { timestamp } from '../../shared/basics/time.js';
import type { Failure } from './pod-failures.js';
import type { Pod } from './types.js';

const container = (name = '', state: ContainerState, ready: boolean): ContainerStatus => ({
  name,
  image: 'example',
  imageID: '',
  restartCount: 0,
  ready,
  state,
});

const mainContainer = ({ spec }: Pod, state: ContainerState, ready = false): ContainerStatus =>
  container(spec.containers[0]?.name, state, ready);

/** Once the pod has its sandbox, native sidecars run and other init containers are done, whatever the main one does. */
function initContainers({ spec }: Pod, hasSandbox: boolean, since: string): ContainerStatus[] | undefined {
  return spec.initContainers?.map(({ name, restartPolicy }) => {
    if (!hasSandbox) return container(name, { waiting: { reason: 'PodInitializing' } }, false);
    if (restartPolicy === 'Always')
      return { ...container(name, { running: { startedAt: since } }, true), started: true };
    return container(
      name,
      { terminated: { exitCode: 0, reason: 'Completed', startedAt: since, finishedAt: since } },
      true,
    );
  });
}

function progress(pod: Pod, boundAt: number, sandboxAt?: number, readyAt?: number): PodStatus {
  const condition = (type: string, since: number | undefined) => ({
    type,
    status: since === undefined ? 'False' : 'True',
    lastTransitionTime: timestamp(since ?? boundAt),
  });
  return {
    startTime: timestamp(boundAt),
    conditions: [
      condition('PodScheduled', boundAt),
      condition('PodReadyToStartContainers', sandboxAt),
      condition('Ready', readyAt),
    ],
    initContainerStatuses: initContainers(pod, sandboxAt !== undefined, timestamp(sandboxAt ?? boundAt)),
  };
}

/** With no failure, it is pulling its image. */
export function waitingStatus(pod: Pod, boundAt: number, failure?: Failure): PodStatus {
  const creating = pod.spec.initContainers ? 'PodInitializing' : 'ContainerCreating';
  const waiting = failure?.waiting ? { reason: failure.waiting, message: failure.message } : { reason: creating };
  const sandboxAt = failure?.stage === 'container' ? boundAt : undefined;
  return { ...progress(pod, boundAt, sandboxAt), containerStatuses: [mainContainer(pod, { waiting })] };
}

export function runningStatus(pod: Pod, boundAt: number, startedAt: number, readyAt?: number): PodStatus {
  const main = mainContainer(pod, { running: { startedAt: timestamp(startedAt) } }, readyAt !== undefined);
  return { phase: 'Running', ...progress(pod, boundAt, startedAt, readyAt), containerStatuses: [main] };
}

/** The phase of a pod that crashes again and again is `Running`. */
export function crashingStatus(pod: Pod, boundAt: number, crashedAt: number): PodStatus {
  const at = timestamp(crashedAt);
  const lastState = { terminated: { exitCode: 1, reason: 'Error', startedAt: at, finishedAt: at } };
  const main = { ...mainContainer(pod, { waiting: { reason: 'CrashLoopBackOff' } }), restartCount: 1, lastState };
  return { phase: 'Running', ...progress(pod, boundAt, crashedAt), containerStatuses: [main] };
}

export function endedStatus(pod: Pod, now: number, exitCode: number): PodStatus {
  const terminated = { exitCode, finishedAt: timestamp(now) };
  return {
    phase: exitCode === 0 ? 'Succeeded' : 'Failed',
    conditions: [],
    containerStatuses: [mainContainer(pod, { terminated })],
    initContainerStatuses: pod.spec.initContainers?.map(({ name }) => container(name, { terminated }, false)),
  };
}

/** The node controller changes the condition, and leaves the containers as the kubelet last saw them. */
export function unreadyStatus({ status }: Pod, now: number): PodStatus {
  const unready = { type: 'Ready', status: 'False', lastTransitionTime: timestamp(now) };
  return { conditions: status.conditions?.map((condition) => (condition.type === 'Ready' ? unready : condition)) };
}

/** The status as a kubelet whose clock is off writes it. The time of `PodScheduled` is the API server's. */
export function skewed(status: PodStatus, skew: number): PodStatus {
  if (skew === 0) return status;
  return JSON.parse(JSON.stringify(status), function shift(key, value) {
    return /(At|Time)$/.test(key) && this.type !== 'PodScheduled' ? timestamp(Date.parse(value) + skew) : value;
  });
}
