import pMap from 'p-map';
import { podsPath } from '../../../shared/kube/api.js';
import type { KubeClient } from '../../../shared/kube/client.js';
import type { PodView, WorkloadRef } from '../../../shared/kube/pod.js';
import { viewPod } from '../../../shared/kube/pod.js';
import { selectorText } from '../../../shared/kube/selectors.js';
import type { WorkloadObject, WorkloadView } from '../../../shared/kube/workload.js';
import { deploymentOwning, viewWorkload, workloadName, workloadPath } from '../../../shared/kube/workload.js';
import type { WorkloadReadings } from '../model/workloads.js';

const READS_AT_ONCE = 16;

type Reading = WorkloadView | string;

/** Reads workloads and their pods. Only which Deployment owns a ReplicaSet is remembered from one pass to the next. */
export class WorkloadReader {
  private readonly deployments = new Map<string, WorkloadRef>();

  constructor(
    private readonly kube: KubeClient,
    private readonly failed: (error: unknown) => string,
    /** An eviction that is still on its way does not show in its pod. */
    private readonly isBeingEvicted: (pod: PodView) => boolean,
  ) {}

  /** `known` are this pass's readings so far. */
  async read(refs: readonly WorkloadRef[], known: WorkloadReadings): Promise<WorkloadReadings> {
    const readings = new Map<string, Promise<Reading>>();
    for (const [name, reading] of known) readings.set(name, Promise.resolve(reading));
    const readOnce = (ref: WorkloadRef): Promise<Reading> => {
      const reading = readings.get(workloadName(ref)) ?? this.readOne(ref, readOnce).catch(this.failed);
      readings.set(workloadName(ref), reading);
      return reading;
    };
    await pMap(refs, readOnce, { concurrency: READS_AT_ONCE });
    return new Map(await Promise.all([...readings].map(async ([name, reading]) => [name, await reading] as const)));
  }

  private async readOne(ref: WorkloadRef, readOwner: (owner: WorkloadRef) => Promise<Reading>): Promise<Reading> {
    const remembered = this.deployments.get(workloadName(ref));
    const object = remembered ? undefined : await this.kube.get<WorkloadObject>(workloadPath(ref));
    const deployment = remembered ?? deploymentOwning(ref, object);
    if (deployment) {
      this.deployments.set(workloadName(ref), deployment);
      return readOwner(deployment);
    }
    const labelSelector = selectorText(object?.spec?.selector);
    const pods = object ? (await this.kube.list(podsPath(ref.namespace), { labelSelector }, viewPod)).items : [];
    return viewWorkload(
      ref,
      object,
      pods.filter((pod) => !this.isBeingEvicted(pod)),
    );
  }
}
