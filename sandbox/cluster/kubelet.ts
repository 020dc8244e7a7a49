import { timestamp } from '../../shared/basics/time.js';
import { isFinished } from './matching.js';
import { aNode, pathOf } from './objects.js';

const MERGE = 'application/merge-patch+json';

/** Stands in for every kubelet and for the cloud controller: registers a Node per instance, runs pods and ends them. */
export class Kubelet {
  /** Nodes whose kubelet does nothing. */
  dead = new Set<string>();
  /** Called with each new node's name. */
  onJoin = (_name): unknown => undefined;
  private readonly registered = new Map();
  private readonly firstSeen = new Map();

  constructor(
    private readonly cluster,
    private readonly instances,
    private readonly clock,
  ) {}

  async tick() {
    const instances = this.instances();
    const alive = new Set(instances.map(({ id }) => id));
    const gone = [...this.registered].filter(([id]) => !alive.has(id));
    for (const [id, name] of gone) {
      this.registered.delete(id);
      this.dead.delete(name);
      await this.cluster.admin({ method: 'DELETE', path: pathOf('nodes', undefined, name) });
    }
    const work = [];
    for (const pod of await this.cluster.list('pods')) {
      const { nodeName } = pod.spec;
      if (gone.some(([, name]) => name === nodeName)) work.push(this.removePod(pod));
      else if (nodeName && !this.dead.has(nodeName)) work.push(this.runPod(pod));
    }
    await Promise.all(work);
    for (const instance of instances) {
      if (this.registered.has(instance.id) || instance.state !== 'InService' || instance.joinsAt > this.clock.now())
        continue;
      await this.register(instance);
    }
  }

  setStatus({ metadata }, status) {
    return this.cluster.admin({
      method: 'PATCH',
      path: `${pathOf('pods', metadata.namespace, metadata.name)}/status`,
      body: { status },
      contentType: MERGE,
    });
  }

  finish(pod) {
    const state = { terminated: { exitCode: 0, finishedAt: timestamp(this.clock.now()) } };
    return this.setStatus(pod, { phase: 'Succeeded', conditions: [], containerStatuses: [this.container(pod, state)] });
  }

  removePod({ metadata }) {
    return this.cluster.admin({
      method: 'DELETE',
      path: pathOf('pods', metadata.namespace, metadata.name),
      body: { gracePeriodSeconds: 0 },
    });
  }

  private async register({ id, nodeName: name, zone, taints, labels, group }) {
    const body = aNode({
      name,
      instanceId: id,
      zone,
      taints,
      labels,
      allocatable: group.allocatable,
      at: this.clock.now(),
    });
    // A name that is still taken has to wait for the old Node to go.
    if ((await this.cluster.admin({ method: 'POST', path: pathOf('nodes'), body })).status !== 201) return;
    this.registered.set(id, name);
    await this.onJoin(name);
  }

  private since(key) {
    if (!this.firstSeen.has(key)) this.firstSeen.set(key, this.clock.now());
    return this.clock.now() - this.firstSeen.get(key);
  }

  private container = (pod, state) => ({
    name: pod.spec.containers[0].name,
    image: 'example',
    imageID: '',
    restartCount: 0,
    ready: 'running' in state,
    state,
  });

  private runPod(pod) {
    const { uid, annotations, deletionTimestamp } = pod.metadata;
    if (!deletionTimestamp && (isFinished(pod) || (pod.status.phase === 'Running' && !annotations))) return undefined;
    const { startsAfter = 0, runsFor, exitTakes = 0 } = JSON.parse(annotations?.['sandbox/script'] ?? '{}');
    const age = this.since(uid);
    if (deletionTimestamp) {
      const mayExit = this.since(`${uid} deleted`) >= exitTakes || this.clock.now() >= Date.parse(deletionTimestamp);
      return mayExit ? this.removePod(pod) : undefined;
    }
    if (pod.status.phase === 'Running') return age >= startsAfter + runsFor ? this.finish(pod) : undefined;
    const scheduled = { type: 'PodScheduled', status: 'True', lastTransitionTime: timestamp(this.clock.now() - age) };
    if (age >= startsAfter) {
      return this.setStatus(pod, {
        phase: 'Running',
        conditions: [scheduled, { type: 'Ready', status: 'True' }],
        containerStatuses: [this.container(pod, { running: {} })],
      });
    }
    const waiting = {
      conditions: [scheduled],
      containerStatuses: [this.container(pod, { waiting: { reason: 'ContainerCreating' } })],
    };
    return pod.status.containerStatuses ? undefined : this.setStatus(pod, waiting);
  }
}
