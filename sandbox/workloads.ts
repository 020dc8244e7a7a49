import type { StringMap } from '../shared/basics/collections.js';
import { Clockwork } from './clockwork.js';
import { anEvictionPolicy, type Denial } from './cluster/eviction-policy.js';
import { isHealthy } from './cluster/matching.js';
import {
  aBudget,
  aPod,
  aVolume,
  aWorkload,
  type BudgetOptions,
  type PodOptions,
  type VolumeOptions,
  type WorkloadOptions,
} from './cluster/objects.js';
import type { PodFault } from './cluster/pod-failures.js';
import { pathOf } from './cluster/routes.js';
import type { ObjectOf, Pod } from './cluster/types.js';

type Service = 'replicasets' | 'deployments' | 'statefulsets';

type ServiceOptions = WorkloadOptions & BudgetOptions;

/** What a team can run in the cluster, and what can happen to its pods. */
export class Workloads extends Clockwork {
  pod = (name: string, namespace = 'default'): Promise<Pod | undefined> =>
    this.api.call('GET', pathOf('pods', namespace, name));

  podsOf = async (app: string): Promise<Pod[]> =>
    (await this.api.list('pods')).filter(({ metadata }) => metadata.labels?.app === app);

  /** Those that are Ready, and are not being deleted. */
  readyPodsOf = async (app: string): Promise<Pod[]> => (await this.podsOf(app)).filter(isHealthy);

  deployment = (name: string, namespace = 'default'): Promise<ObjectOf<'deployments'> | undefined> =>
    this.api.call('GET', pathOf('deployments', namespace, name));

  /** A bound volume claim, which a pod mounts with `volume: name`. */
  async addVolume(name: string, options: VolumeOptions = {}): Promise<void> {
    const { volume, claim } = aVolume(name, options);
    await this.api.create('persistentvolumes', volume);
    await this.api.create('persistentvolumeclaims', claim);
  }

  async addPod(options: PodOptions & { name: string }): Promise<Pod | undefined> {
    const pod = await this.api.create('pods', aPod(options));
    await this.until(
      'the scheduler has seen the pod',
      async () => (await this.pod(options.name, options.namespace))?.status.conditions,
    );
    return pod;
  }

  async finishPod(name: string, namespace?: string): Promise<void> {
    const pod = await this.pod(name, namespace);
    if (!pod) throw new Error(`there is no pod ${name}`);
    await this.kubelet.finish(pod);
  }

  /** Pods that have yet to start fail from now on. Gives a function that mends the fault. */
  breakPods(fault: PodFault): () => void {
    this.kubelet.faults.add(fault);
    return () => {
      this.kubelet.faults.delete(fault);
      this.onChange();
    };
  }

  /** A bare ReplicaSet. */
  addApp = (options: ServiceOptions): Promise<void> => this.addService('replicasets', options);

  addDeployment = (options: ServiceOptions): Promise<void> => this.addService('deployments', options);

  addStatefulSet = (options: ServiceOptions): Promise<void> => this.addService('statefulsets', options);

  /** Gives when every node that it selects has its pod. */
  async addDaemonSet(options: WorkloadOptions): Promise<void> {
    await this.api.create('daemonsets', aWorkload(options));
    const path = pathOf('daemonsets', options.namespace ?? 'default', options.name);
    await this.until('the DaemonSet has its pods', async () => {
      if (!this.cluster.checksAccess) return true;
      const { status } = (await this.api.call<ObjectOf<'daemonsets'>>('GET', path)) ?? {};
      const started = (await this.podsOf(options.name)).filter((pod) => pod.status.containerStatuses);
      return status?.observedGeneration && started.length === status.desiredNumberScheduled;
    });
  }

  /** What `kubectl rollout restart` does. */
  restart(name: string, annotations?: StringMap, namespace = 'default'): Promise<unknown> {
    const metadata = { annotations: annotations ?? { 'kubectl.kubernetes.io/restartedAt': String(this.clock.now()) } };
    return this.api.patch(pathOf('deployments', namespace, name), { spec: { template: { metadata } } });
  }

  /** Neither cluster has a garbage collector, so this deletes what the workload owns too. */
  async removeWorkload(resource: Service | 'daemonsets', name: string, namespace = 'default'): Promise<void> {
    await this.api.call('DELETE', pathOf(resource, namespace, name));
    for (const owned of ['replicasets', 'pods']) {
      for (const { metadata } of await this.api.list(owned)) {
        if (metadata.labels?.app === name && metadata.namespace === namespace)
          await this.api.call('DELETE', pathOf(owned, namespace, metadata.name));
      }
    }
  }

  /** A number is its `minAvailable`. */
  async addBudget(name: string, app: string, terms: number | BudgetOptions, namespace = 'default'): Promise<void> {
    const options = typeof terms === 'number' ? { minAvailable: terms } : terms;
    await this.api.create('poddisruptionbudgets', aBudget(name, app, options, namespace));
    if (!this.cluster.checksAccess) return;
    const path = pathOf('poddisruptionbudgets', namespace, name);
    await this.until(
      'the budget is counted',
      async () => (await this.api.call<ObjectOf<'poddisruptionbudgets'>>('GET', path))?.status?.observedGeneration,
    );
  }

  /** Adds a ValidatingAdmissionPolicy that denies these pods' evictions. Gives a function that takes it away. */
  async denyEvictions(name: string, denial: Denial): Promise<() => Promise<void>> {
    const { policy, binding } = anEvictionPolicy(name, denial);
    const probe = `${denial.pods}probe`;
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: probe } };
    const path = `${pathOf('pods', 'default', probe)}/eviction`;
    const isDenied = async (): Promise<boolean> =>
      (await this.cluster.admin({ method: 'POST', path, body })).status !== 404;
    await this.api.create('validatingadmissionpolicies', policy);
    await this.api.create('validatingadmissionpolicybindings', binding);
    await this.until('the policy is in force', isDenied);
    return async () => {
      for (const resource of ['validatingadmissionpolicybindings', 'validatingadmissionpolicies'])
        await this.api.call('DELETE', pathOf(resource, undefined, name));
      await this.until('the policy is gone', async () => !(await isDenied()));
    };
  }

  /** Gives when all of its pods are Ready, which lets time pass if they are slow. It has a budget if it names one's terms. */
  private async addService(resource: Service, options: ServiceOptions): Promise<void> {
    const { name, namespace, replicas = 1, startsAfter = 0, readyAfter = 0, minAvailable, maxUnavailable } = options;
    await this.api.create(resource, aWorkload(options));
    const ready = async (): Promise<number> => (await this.readyPodsOf(name)).length;
    const isStarting = (pod: Pod): boolean => pod.status.containerStatuses !== undefined && !isHealthy(pod);
    // A StatefulSet starts its pods one after the other.
    for (let turn = 0; turn < replicas && startsAfter + readyAfter > 0 && (await ready()) < replicas; turn++) {
      await this.until('a pod starts', async () => (await this.podsOf(name)).some(isStarting));
      await this.advance(startsAfter + readyAfter);
    }
    await this.until(`${name} is Ready`, async () => (await ready()) === replicas);
    if ((minAvailable ?? maxUnavailable) !== undefined) await this.addBudget(name, name, options, namespace);
  }
}
