import type { DeploymentCondition, DeploymentStatus } from 'kubernetes-types/apps/v1.js';
import { SECOND } from '../../../shared/basics/time.js';
import { isFinished, isHealthy, readinessOf } from '../matching.js';
import { shareOf } from '../resources.js';
import type { Store } from '../store.js';
import type { ObjectOf } from '../types.js';
import { activePodsOf, hashOf, ownedBy } from './owned.js';

type Deployment = ObjectOf<'deployments'>;
type ReplicaSet = ObjectOf<'replicasets'>;

const HASH_LABEL = 'pod-template-hash';

/** One ReplicaSet of a Deployment, with its pods counted. */
interface Revision {
  replicaSet: ReplicaSet;
  isCurrent: boolean;
  wanted: number;
  active: number;
  ready: number;
  available: number;
}

const total = (revisions: Revision[], count: 'wanted' | 'active' | 'ready' | 'available'): number =>
  revisions.reduce((sum, revision) => sum + revision[count], 0);

function limitsOf({ spec: { replicas = 1, strategy } }: Deployment): { maxSurge: number; maxUnavailable: number } {
  if (!strategy?.rollingUpdate) return { maxSurge: 0, maxUnavailable: 0 };
  const maxSurge = shareOf(strategy.rollingUpdate.maxSurge ?? 0, replicas, Math.ceil);
  const maxUnavailable = shareOf(strategy.rollingUpdate.maxUnavailable ?? 0, replicas, Math.floor);
  return { maxSurge, maxUnavailable: maxSurge + maxUnavailable === 0 ? 1 : maxUnavailable };
}

/** The Deployment controller. It consults no disruption budget, and gives all of a change of size in mid-rollout to the new pods. */
export class Deployments {
  constructor(
    private readonly store: Store,
    private readonly hasCome: (at: number) => boolean,
  ) {}

  /** Takes one step. The ReplicaSet controller has to act before the next. */
  step(deployment: Deployment): void {
    const revisions = this.revisionsOf(deployment);
    const current = revisions.find(({ isCurrent }) => isCurrent);
    const old = revisions.filter(({ isCurrent }) => !isCurrent);
    if (deployment.spec.paused) this.scaleOnly(deployment, revisions);
    else if (!current) this.addReplicaSet(deployment);
    else if (deployment.spec.strategy?.type === 'Recreate') this.recreate(deployment, current, old);
    else this.roll(deployment, current, old);
  }

  statusOf(deployment: Deployment): DeploymentStatus {
    const { metadata, spec, status } = deployment;
    const revisions = this.revisionsOf(deployment);
    const [replicas, available] = [total(revisions, 'active'), total(revisions, 'available')];
    const updated = revisions.find(({ isCurrent }) => isCurrent)?.active ?? 0;
    const { replicas: wanted = 1 } = spec;
    // A pod that fails after the rollout is over does not start another.
    const wasComplete =
      status.observedGeneration === metadata.generation &&
      status.conditions?.some(({ reason }) => reason === 'NewReplicaSetAvailable');
    const isComplete = replicas === updated && (wasComplete || (updated === wanted && available === wanted));
    const progressing: DeploymentCondition = spec.paused
      ? { type: 'Progressing', status: 'Unknown', reason: 'DeploymentPaused' }
      : { type: 'Progressing', status: 'True', reason: isComplete ? 'NewReplicaSetAvailable' : 'ReplicaSetUpdated' };
    const isAvailable = available >= wanted - limitsOf(deployment).maxUnavailable;
    // The API server leaves out a count of zero.
    return {
      observedGeneration: metadata.generation,
      replicas: replicas || undefined,
      updatedReplicas: updated || undefined,
      readyReplicas: total(revisions, 'ready') || undefined,
      availableReplicas: available || undefined,
      unavailableReplicas: Math.max(0, total(revisions, 'wanted') - available) || undefined,
      conditions: [{ type: 'Available', status: isAvailable ? 'True' : 'False' }, progressing],
    };
  }

  /** The oldest first. */
  private revisionsOf({ metadata, spec: { template, minReadySeconds } }: Deployment): Revision[] {
    const hash = hashOf(template);
    return this.store
      .list('replicasets')
      .filter((replicaSet) => replicaSet.metadata.ownerReferences?.[0]?.uid === metadata.uid)
      .map((replicaSet) => {
        const active = activePodsOf(this.store, replicaSet);
        const ready = active.filter(isHealthy);
        const available = minReadySeconds
          ? ready.filter((pod) =>
              this.hasCome(Date.parse(readinessOf(pod)?.lastTransitionTime ?? '') + minReadySeconds * SECOND),
            )
          : ready;
        return {
          replicaSet,
          isCurrent: replicaSet.metadata.labels?.[HASH_LABEL] === hash,
          wanted: replicaSet.spec.replicas ?? 1,
          active: active.length,
          ready: ready.length,
          available: available.length,
        };
      });
  }

  private addReplicaSet(deployment: Deployment): void {
    const { name, namespace } = deployment.metadata;
    const { template, selector } = deployment.spec;
    const hash = hashOf(template);
    const labels = { ...template.metadata?.labels, [HASH_LABEL]: hash };
    const ownerReferences = ownedBy('Deployment', deployment);
    this.store.add('replicasets', {
      apiVersion: 'apps/v1',
      kind: 'ReplicaSet',
      metadata: { name: `${name}-${hash}`, namespace, labels, ownerReferences, generation: 1 },
      spec: {
        replicas: 0,
        selector: { ...selector, matchLabels: { ...selector.matchLabels, [HASH_LABEL]: hash } },
        template: { ...template, metadata: { ...template.metadata, labels } },
      },
      status: {},
    });
  }

  private scaleOnly({ spec: { replicas = 1 } }: Deployment, revisions: Revision[]): void {
    const inUse = revisions.filter(({ wanted }) => wanted > 0);
    const only = inUse[0] ?? revisions.at(-1);
    if (only && inUse.length <= 1) this.scale(only, replicas);
  }

  private recreate({ spec: { replicas = 1 } }: Deployment, current: Revision, old: Revision[]): void {
    for (const revision of old) this.scale(revision, 0);
    const oldPods = old.flatMap(({ replicaSet }) => this.store.podsOwnedBy(replicaSet.metadata.uid));
    if (oldPods.every(isFinished)) this.scale(current, replicas);
  }

  private roll(deployment: Deployment, current: Revision, old: Revision[]): void {
    const { replicas = 1 } = deployment.spec;
    const { maxSurge, maxUnavailable } = limitsOf(deployment);
    const all = [current, ...old];
    const room = Math.max(0, replicas + maxSurge - total(all, 'wanted'));
    if (this.scale(current, Math.min(replicas, current.wanted + room))) return;

    const minAvailable = replicas - maxUnavailable;
    let mayGo = total(old, 'wanted') + current.available - minAvailable;
    let availableMayGo = Math.max(0, total(all, 'available') - minAvailable);
    for (const revision of old) {
      const unavailable = Math.max(0, revision.wanted - revision.available);
      const going = Math.max(0, Math.min(revision.wanted, mayGo, unavailable + availableMayGo));
      mayGo -= going;
      availableMayGo -= Math.max(0, going - unavailable);
      this.scale(revision, revision.wanted - going);
    }
  }

  /** Gives whether that is a change. */
  private scale({ replicaSet, wanted }: Revision, replicas: number): boolean {
    if (replicas === wanted) return false;
    const metadata = { ...replicaSet.metadata, generation: (replicaSet.metadata.generation ?? 0) + 1 };
    this.store.put('replicasets', { ...replicaSet, metadata, spec: { ...replicaSet.spec, replicas } });
    return true;
  }
}
