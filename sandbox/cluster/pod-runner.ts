import type { PodStatus } from 'kubernetes-types/core/v1.js';
import { SECOND } from '../../shared/basics/time.js';
import type { Timeline } from '../timeline.js';
import { type Api, podPath } from './api.js';
import type { Machine } from './machine.js';
import { isFinished, isHealthy, tolerates, UNREACHABLE } from './matching.js';
import { announcePull, Tries } from './pod-events.js';
import { FAILURES, type Failure, hits, type Placement, type PodFault, placementOf } from './pod-failures.js';
import { crashingStatus, endedStatus, runningStatus, skewed, unreadyStatus, waitingStatus } from './pod-status.js';
import { type Script, scriptOf } from './script.js';
import type { Pod } from './types.js';

const NEVER = Number.POSITIVE_INFINITY;

interface Life {
  script: Script;
  boundAt: number;
  placement?: Placement;
  /** While it fails. */
  tries?: Tries;
  /** The first try after its fault was mended. */
  recoversAt?: number;
  /** An image is pulled only once the pod has its volumes and its sandbox. */
  pullsFrom?: number;
  /** When its container began to do its work. */
  startedAt?: number;
  /** Until it has turned Ready. */
  readyAt?: number;
  deletedAt?: number;
  /** Since when its node has been unreachable. */
  abandonedAt?: number;
}

/** The kubelets' work on pods: each starts, turns Ready, ends and exits as its script and the faults say. */
export class PodRunner {
  readonly faults = new Set<PodFault>();
  /** By node, how far its clock is ahead. */
  readonly skews = new Map<string, number>();
  private readonly lives = new Map<string, Life>();

  constructor(
    protected readonly api: Api,
    protected readonly clock: Timeline,
    protected readonly machines: () => Machine[],
  ) {}

  /** The time by a node's own clock. */
  timeOn = (nodeName = ''): number => this.clock.now() + (this.skews.get(nodeName) ?? 0);

  setStatus(pod: Pod, status: PodStatus): Promise<unknown> {
    return this.api.patch(`${podPath(pod)}/status`, { status });
  }

  finish(pod: Pod, exitCode = 0): Promise<unknown> {
    return this.stamp(pod, endedStatus(pod, this.clock.now(), exitCode));
  }

  removePod(pod: Pod): Promise<unknown> {
    this.lives.delete(pod.metadata.uid);
    return this.api.call('DELETE', podPath(pod), { gracePeriodSeconds: 0 });
  }

  /** Gives the write that is due, if any. */
  protected run(pod: Pod): Promise<unknown> | undefined {
    const { deletionTimestamp } = pod.metadata;
    if (isFinished(pod) && !deletionTimestamp) return undefined;
    const life = this.lifeOf(pod);
    life.abandonedAt = undefined;
    if (deletionTimestamp) {
      life.deletedAt ??= this.clock.now();
      const exitsAt = Math.min(life.deletedAt + (life.script.exitTakes ?? 0), Date.parse(deletionTimestamp));
      return this.clock.hasCome(exitsAt) ? this.removePod(pod) : undefined;
    }
    const hasStarted = pod.status.phase === 'Running' && life.tries?.failure.stage !== 'running';
    return hasStarted ? this.keepRunning(pod, life) : this.tryToStart(pod, life);
  }

  /** What the node controller does to a pod whose kubelet is silent. Gives the write that is due, if any. */
  protected abandon(pod: Pod): Promise<unknown> | undefined {
    if (isFinished(pod) || pod.metadata.deletionTimestamp) return undefined;
    const [life, now] = [this.lifeOf(pod), this.clock.now()];
    life.abandonedAt ??= now;
    if (isHealthy(pod)) {
      life.readyAt = now;
      return this.setStatus(pod, unreadyStatus(pod, now));
    }
    const taint = { ...UNREACHABLE, effect: 'NoExecute' };
    const toleration = pod.spec.tolerations?.find((each) =>
      tolerates({ spec: { ...pod.spec, tolerations: [each] } }, taint),
    );
    const patience = toleration ? (toleration.tolerationSeconds ?? NEVER) * SECOND : 0;
    return this.clock.hasCome(life.abandonedAt + patience) ? this.api.call('DELETE', podPath(pod)) : undefined;
  }

  protected startOf = (pod: Pod): number => this.lifeOf(pod).startedAt ?? 0;

  private lifeOf(pod: Pod): Life {
    const life = this.lives.get(pod.metadata.uid) ?? { script: scriptOf(pod), boundAt: this.clock.now() };
    this.lives.set(pod.metadata.uid, life);
    return life;
  }

  private stamp(pod: Pod, status: PodStatus): Promise<unknown> {
    return this.setStatus(pod, skewed(status, this.skewOf(pod)));
  }

  private skewOf = ({ spec }: Pod): number => this.skews.get(spec.nodeName ?? '') ?? 0;

  private keepRunning(pod: Pod, life: Life): Promise<unknown> | undefined {
    const { boundAt, startedAt = boundAt, readyAt = NEVER, script } = life;
    if (this.clock.hasCome(startedAt + (script.runsFor ?? NEVER))) return this.finish(pod);
    if (!this.clock.hasCome(readyAt)) return undefined;
    life.readyAt = undefined;
    return this.stamp(pod, runningStatus(pod, boundAt, startedAt, this.clock.now()));
  }

  private tryToStart(pod: Pod, life: Life): Promise<unknown> | undefined {
    if (this.faults.size > 0 && !life.placement) return this.lookUp(pod, life).then(() => this.tryToStart(pod, life));
    const failure = this.failureOf(pod, life);
    if (life.tries && life.tries.failure !== failure) {
      // A script names the very time at which its pod starts.
      life.recoversAt ??= life.script.failsWith ? this.clock.now() : life.tries.after(this.clock.now());
      if (!this.clock.hasCome(life.recoversAt)) return undefined;
      const { stage } = life.tries.failure;
      life.tries = undefined;
      if (
        !failure &&
        !life.script.failsWith &&
        life.script.startsAfter &&
        (stage === 'volume' || stage === 'sandbox')
      ) {
        life.pullsFrom = life.recoversAt;
        return this.pull(pod, life);
      }
    }
    const startsAt = Math.max((life.pullsFrom ?? life.boundAt) + (life.script.startsAfter ?? 0), life.recoversAt ?? 0);
    if (failure && (failure.stage !== 'running' || this.clock.hasCome(startsAt))) return this.fail(pod, life, failure);
    if (this.clock.hasCome(startsAt)) return this.start(pod, life, startsAt);
    return pod.status.containerStatuses ? undefined : this.pull(pod, life);
  }

  private async lookUp(pod: Pod, life: Life): Promise<void> {
    life.placement = await placementOf(pod, this.api, this.machines());
  }

  private failureOf(
    pod: Pod,
    { script: { failsWith, startsAfter = NEVER }, boundAt, placement }: Life,
  ): Failure | undefined {
    if (failsWith && !this.clock.hasCome(boundAt + startsAfter)) return FAILURES[failsWith];
    const fault = placement && [...this.faults].find((each) => hits(each, pod, placement));
    return fault && FAILURES[fault.failsWith];
  }

  private start(pod: Pod, life: Life, startedAt: number): Promise<unknown> {
    const [now, { readyAfter }] = [this.clock.now(), life.script];
    life.startedAt = startedAt;
    life.readyAt = readyAfter ? now + readyAfter : undefined;
    return this.stamp(pod, runningStatus(pod, life.boundAt, now, readyAfter ? undefined : now));
  }

  private async pull(pod: Pod, { boundAt }: Life): Promise<void> {
    await this.stamp(pod, waitingStatus(pod, boundAt));
    await announcePull(this.api, pod, this.timeOn(pod.spec.nodeName));
  }

  private fail(pod: Pod, life: Life, failure: Failure): Promise<unknown> | undefined {
    const now = this.clock.now();
    life.recoversAt = undefined;
    if (life.tries) return this.clock.hasCome(life.tries.reportAt) ? life.tries.report(this.api, pod, now) : undefined;
    if (failure === FAILURES.CrashLoopBackOff && pod.spec.restartPolicy === 'Never') return this.finish(pod, 1);
    const tries = new Tries(failure, now, this.skewOf(pod));
    life.tries = tries;
    return this.stamp(pod, failingStatus(pod, life, failure, now)).then(() => tries.report(this.api, pod, now));
  }
}

function failingStatus(pod: Pod, { boundAt }: Life, failure: Failure, now: number): PodStatus {
  if (failure.stage !== 'running') return waitingStatus(pod, boundAt, failure);
  return failure.waiting ? crashingStatus(pod, boundAt, now) : runningStatus(pod, boundAt, now);
}
