import type { PersistentVolume, PersistentVolumeClaim } from 'kubernetes-types/core/v1.js';
import { servesQueue } from '../../../shared/config/pool-shape.js';
import type { Pool } from '../../../shared/config/schema.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import type { Batch } from '../model/snapshot.js';

/** Each storage driver has a zone label of its own. */
function zonesOf({ spec }: PersistentVolume): string[] | undefined {
  const zones = (spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [])
    .flatMap(({ matchExpressions = [] }) => matchExpressions)
    .flatMap(({ key, operator, values = [] }) => (key.endsWith('/zone') && operator === 'In' ? values : []));
  return zones.length > 0 ? zones : undefined;
}

/** The batches with what their volumes allow. */
export async function withVolumes(kube: KubeClient, queue: Batch[], pools: readonly Pool[]): Promise<Batch[]> {
  if (!pools.some(servesQueue) || queue.every(({ volumeClaims }) => volumeClaims.length === 0)) return queue;
  const [claims, volumes] = await Promise.all([
    kube.list(
      '/api/v1/persistentvolumeclaims',
      {},
      ({ metadata, spec }: PersistentVolumeClaim) =>
        [`${metadata?.namespace}/${metadata?.name}`, spec?.volumeName] as const,
    ),
    kube.list(
      '/api/v1/persistentvolumes',
      {},
      (volume: PersistentVolume) => [volume.metadata?.name, zonesOf(volume)] as const,
    ),
  ]);
  const volumeOf = new Map(claims.items);
  const zonesByVolume = new Map(volumes.items);
  return queue.map((batch) => {
    const { namespace, volumeClaims } = batch;
    const [first, ...others] = volumeClaims
      .map((name) => zonesByVolume.get(volumeOf.get(`${namespace}/${name}`)))
      .filter((zones) => zones !== undefined);
    return {
      ...batch,
      missingVolumeClaim: volumeClaims.find((name) => !volumeOf.has(`${namespace}/${name}`)),
      zones: first?.filter((zone) => others.every((zones) => zones.includes(zone))),
    };
  });
}
