import { chunks } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { plain } from '../../../shared/basics/text.js';
import { SECOND } from '../../../shared/basics/time.js';
import { within } from '../../../shared/basics/within.js';
import { isUnavailable } from '../../../shared/kube/errors.js';
import type { PodView } from '../../../shared/kube/pod.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { deletePod, evictPod, evictStuckPod } from './evict.js';

const PODS_AT_ONCE = 10;
/** A batch that takes longer may be behind a hung webhook, so the next one does not wait for it. */
const BATCH_PATIENCE = SECOND;
const SHORTEST_BACKOFF = SECOND;

const CALLS = { evict: evictPod, evictStuck: evictStuckPod, delete: deletePod };

type Kind = keyof typeof CALLS;

export interface Answers {
  /** The pods whose eviction or deletion this call sent, and the API server accepted. */
  accepted: PodView[];
  /** Includes pods that were refused a moment ago, and so were not tried again. */
  refused: { pod: PodView; cause: string }[];
}

interface Attempt {
  /** The cause, if the pod stays. */
  refusal: Promise<string | undefined>;
  /** Infinity, unless the API server refused. */
  retryAt: number;
}

/** Sends one run's evictions and deletions, for the sweep and the Spot path alike, and none of them twice. */
export class Evictor {
  private readonly evictions = new Map<string, Attempt>();
  private readonly deletions = new Map<string, Attempt>();
  private readonly reserved = new Set<string>();

  constructor(
    private readonly runtime: Pick<Runtime, 'kube' | 'clock'>,
    private readonly errors: unknown[],
  ) {}

  /** `beforeBatch` throws if the pods must be left alone after all. */
  async send(kind: Kind, pods: readonly PodView[], beforeBatch: () => Promise<unknown>): Promise<Answers> {
    const { clock } = this.runtime;
    const attempts = this.attemptsOf(kind);
    const isDue = ({ uid }: PodView): boolean => clock.now() >= (attempts.get(uid)?.retryAt ?? 0);
    const sent = new Set<PodView>();
    for (const batch of chunks(pods.filter(isDue), PODS_AT_ONCE)) {
      await beforeBatch();
      const due = batch.filter(isDue);
      for (const pod of due) sent.add(pod);
      await within(clock, BATCH_PATIENCE, Promise.all(due.map((pod) => this.start(kind, pod))));
    }
    const answers: Answers = { accepted: [], refused: [] };
    for (const pod of pods) {
      const cause = await attempts.get(pod.uid)?.refusal;
      if (cause) answers.refused.push({ pod, cause });
      else if (sent.has(pod)) answers.accepted.push(pod);
    }
    return answers;
  }

  /** Whether this run is about to ask for the pod to go, or has asked and had no refusal. */
  isRemoving = ({ uid }: PodView): boolean =>
    this.reserved.has(uid) ||
    [this.evictions, this.deletions].some((attempts) => attempts.get(uid)?.retryAt === Number.POSITIVE_INFINITY);

  /** The pods count as leaving while `work` runs, which may go on beside later passes. */
  async reserving<Result>(pods: readonly PodView[], work: () => Promise<Result>): Promise<Result> {
    for (const { uid } of pods) this.reserved.add(uid);
    try {
      return await work();
    } finally {
      for (const { uid } of pods) this.reserved.delete(uid);
    }
  }

  /** A pod that is being evicted may still be deleted, but is never evicted a second time. */
  private attemptsOf(kind: Kind): Map<string, Attempt> {
    return kind === 'delete' ? this.deletions : this.evictions;
  }

  private start(kind: Kind, pod: PodView): Promise<unknown> {
    const { clock } = this.runtime;
    const sentAt = clock.now();
    const refusal = this.ask(kind, pod).then((cause) => {
      // The longer the refusal took, the longer the backoff, or a hung webhook would be asked without a break.
      if (cause) attempt.retryAt = clock.now() + Math.max(SHORTEST_BACKOFF, clock.now() - sentAt);
      return cause;
    });
    const attempt = { refusal, retryAt: Number.POSITIVE_INFINITY };
    this.attemptsOf(kind).set(pod.uid, attempt);
    return refusal;
  }

  private async ask(kind: Kind, pod: PodView): Promise<string | undefined> {
    try {
      return await CALLS[kind](this.runtime.kube, pod);
    } catch (error) {
      // No answer is a refusal for now. If the whole API server is away, the next call shows it.
      if (!isUnavailable(error)) this.errors.push(error);
      return plain(messageOf(error), 200);
    }
  }
}
