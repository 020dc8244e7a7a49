import { Clockwork } from './clockwork.js';
import { isHealthy, taintOf } from './cluster/matching.js';
import { aBudget, aCondition, anEvent, aPod, aTaint, aWorkload, pathOf } from './cluster/objects.js';
import { eventually } from './net.js';

/** What a person or a workload can do to the cluster, and see of it. */
export class World extends Clockwork {
  create = (resource, object) => this.call('POST', pathOf(resource, object.metadata.namespace), object);
  patch = (path, body) => this.call('PATCH', path, body, 'application/merge-patch+json');
  node = (name) => this.call('GET', pathOf('nodes', undefined, name));
  pod = (name, namespace = 'default') => this.call('GET', pathOf('pods', namespace, name));
  patchNode = (name, body) => this.patch(pathOf('nodes', undefined, name), body);
  instanceOf = (name) => this.autoScaling.instances().findLast(({ nodeName }) => nodeName === name);
  nodeNames = async () => (await this.cluster.list('nodes')).map(({ metadata }) => metadata.name).sort();
  taintOn = async (name, key = 'node-medic/bad') => taintOf(await this.node(name), key);
  /** What `kubectl describe node` shows: `Reason: sentence`. */
  statusOf = async (name) => (await this.node(name))?.metadata.annotations?.['node-medic/status'];
  deleteLedger = (name = 'ledger') => this.call('DELETE', pathOf('configmaps', 'node-medic', name));

  addNamespace = (name, labels = {}) =>
    this.call(
      'PATCH',
      `${pathOf('namespaces', undefined, name)}?fieldManager=test`,
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } },
      'application/apply-patch+yaml',
    );

  async addPod(options) {
    const pod = await this.create('pods', aPod(options));
    await this.until(
      'the scheduler has seen the pod',
      async () => (await this.pod(pod.metadata.name, pod.metadata.namespace)).status.conditions,
    );
    return pod;
  }

  /** A ReplicaSet whose pods are running, with a disruption budget if `minAvailable` is given. */
  async addApp({ minAvailable, ...options }) {
    await this.create('replicasets', aWorkload(options));
    await this.until(
      'the app runs',
      async () => (await this.podsOf(options.name)).filter(isHealthy).length === options.replicas,
    );
    if (minAvailable !== undefined) await this.addBudget(options.name, options.name, minAvailable);
  }

  async addBudget(name, app, minAvailable) {
    await this.create('poddisruptionbudgets', aBudget(name, app, minAvailable));
    if (this.cluster.checksAccess)
      await eventually(
        'the budget is counted',
        async () => (await this.call('GET', pathOf('poddisruptionbudgets', 'default', name))).status.observedGeneration,
      );
  }

  podsOf = async (app) => (await this.cluster.list('pods')).filter(({ metadata }) => metadata.labels?.app === app);

  async finishPod(name) {
    await this.kubelet.finish(await this.pod(name));
  }

  async taint(name, text = 'node-medic/bad=:NoSchedule') {
    const taint = aTaint(text);
    await this.editTaints(name, (taints) => [
      ...taints.filter(({ key, effect }) => key !== taint.key || effect !== taint.effect),
      taint,
    ]);
  }

  untaint = (name, key = 'node-medic/bad') =>
    this.editTaints(name, (taints) => taints.filter((taint) => taint.key !== key));

  async setCondition(name, type, status, reason?) {
    const others = (await this.node(name)).status.conditions.filter((condition) => condition.type !== type);
    await this.patch(`${pathOf('nodes', undefined, name)}/status`, {
      status: { conditions: [...others, aCondition(type, status, this.clock.now(), reason)] },
    });
  }

  async killKubelet(name) {
    this.kubelet.dead.add(name);
    await this.setCondition(name, 'Ready', 'Unknown');
    await this.taint(name, 'node.kubernetes.io/unreachable:NoSchedule');
  }

  /** The Kubernetes Events about a node or a pod, as `Reason: sentence`. */
  async eventsOn(name) {
    const events = (await this.cluster.list('events')).filter(
      ({ involvedObject, source }) => involvedObject.name === name && source?.component === 'node-medic',
    );
    return events
      .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
      .map(({ reason, message }) => `${reason}: ${message}`);
  }

  report = (name, detail = {}, type = 'Node Unhealthy', source = 'acme.check') =>
    anEvent(
      source,
      type,
      { instanceId: this.instanceOf(name).id, reason: 'MountFailing', ...detail },
      this.clock.now(),
    );

  spotWarning = (name) =>
    anEvent(
      'aws.ec2',
      'EC2 Spot Instance Interruption Warning',
      { 'instance-id': this.instanceOf(name).id, 'instance-action': 'terminate' },
      this.clock.now(),
    );

  private async editTaints(name, change) {
    for (;;) {
      const { metadata, spec } = await this.node(name);
      const body = {
        metadata: { resourceVersion: metadata.resourceVersion },
        spec: { taints: change(spec.taints ?? []) },
      };
      const { status } = await this.cluster.admin({
        method: 'PATCH',
        path: pathOf('nodes', undefined, name),
        body,
        contentType: 'application/merge-patch+json',
      });
      if (status !== 409) return;
    }
  }
}
