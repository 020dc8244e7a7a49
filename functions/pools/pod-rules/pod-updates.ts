// Giving pods that exist what the rules and pools add.
import type { Pod } from 'kubernetes-types/core/v1.js';
import pMap from 'p-map';
import { isEmpty } from '../../../shared/basics/collections.js';
import { messageOf } from '../../../shared/basics/errors.js';
import { count } from '../../../shared/basics/text.js';
import { podPath, podsPath } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import { hasStatus } from '../../../shared/kube/errors.js';
import { additionsBetween } from '../../../shared/pods/additions.js';
import { namespaceOf } from '../../../shared/pods/asking.js';
import type { Budget } from '../apply/attempt.js';
import { decide, type PoolDecision } from '../model/reasons.js';
import type { PodUpdate } from '../model/snapshot.js';

const ATTEMPTS = 3;

/** Undefined if the pod has gained nothing that can still be added. Its node selector cannot change. */
export function updateBetween(before: Pod, after: Pod, causes: string[]): PodUpdate | undefined {
  const { labels, annotations, tolerations } = additionsBetween(before, after);
  if ([labels, annotations, tolerations].every(isEmpty)) return undefined;
  const { name = '', resourceVersion } = before.metadata ?? {};
  const changes = JSON.stringify({
    metadata: { ...(!isEmpty(labels) && { labels }), ...(!isEmpty(annotations) && { annotations }) },
    ...(tolerations.length > 0 && { spec: { tolerations: after.spec?.tolerations } }),
  });
  return { namespace: namespaceOf(before), name, resourceVersion, changes, causes };
}

function patchOf({ resourceVersion, changes }: PodUpdate): object {
  const { metadata, spec }: Pod = JSON.parse(changes);
  return { metadata: { resourceVersion, ...metadata }, spec };
}

/** Updates pods, and counts for each rule and pool what came of it. */
export class PodUpdater {
  private readonly updated = new Map<string, number>();
  private readonly failures = new Map<string, string>();

  constructor(
    private readonly kube: KubeClient,
    /** If false, pods are only counted. */
    private readonly writes: boolean,
    private readonly errors: unknown[],
  ) {}

  /** Gives false if the time ran out first. `replan` is for a pod that has changed since it was read. */
  async run(
    updates: readonly PodUpdate[],
    replan: (pod: Pod) => PodUpdate | undefined,
    hasTime: Budget,
  ): Promise<boolean> {
    let isWhole = true;
    const update = async (each: PodUpdate): Promise<void> => {
      isWhole &&= hasTime();
      if (isWhole) await this.update(each, replan, 1).catch((error: unknown) => this.fail(each, error));
    };
    await pMap(updates, update, { concurrency: 16 });
    return isWhole;
  }

  decisions(): PoolDecision[] {
    const verb = this.writes ? 'Added' : 'Adding';
    return [
      ...[...this.updated].map(([name, pods]) =>
        decide(name, undefined, {
          reason: 'PodsUpdated',
          message: `${verb} what it asks for to ${count(pods, 'pod')}.`,
        }),
      ),
      ...[...this.failures].map(([name, message]) => decide(name, undefined, { reason: 'CallFailed', message })),
    ];
  }

  private async update(update: PodUpdate, replan: (pod: Pod) => PodUpdate | undefined, attempt: number): Promise<void> {
    try {
      if (this.writes) await this.kube.patch(podPath(update), patchOf(update));
      for (const cause of update.causes) this.updated.set(cause, (this.updated.get(cause) ?? 0) + 1);
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      if (attempt === ATTEMPTS) return;
      // A list by name needs no right to get pods.
      const { items } = await this.kube.list(
        podsPath(update.namespace),
        { fieldSelector: `metadata.name=${update.name}` },
        replan,
      );
      if (items[0]) await this.update(items[0], replan, attempt + 1);
    }
  }

  /** One error stands for all of a rule's, of which there may be thousands. */
  private fail({ causes }: PodUpdate, error: unknown): void {
    const fresh = causes.filter((cause) => !this.failures.has(cause));
    for (const cause of fresh) this.failures.set(cause, `A pod could not be updated: ${messageOf(error)}`);
    if (fresh.length > 0) this.errors.push(error);
  }
}
