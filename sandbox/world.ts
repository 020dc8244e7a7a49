import type { Taint } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../shared/basics/collections.js';
import { DEVICE_PLUGIN } from './agents/gpu-operator.js';
import { isTerminating, isWarm } from './aws/groups.js';
import { DEVELOPER } from './cluster/authenticator.js';
import type { Hardware, Machine } from './cluster/machine.js';
import { isReady, taintOf } from './cluster/matching.js';
import { aCondition, anEvent, aTaint } from './cluster/objects.js';
import { pathOf } from './cluster/routes.js';
import { Workloads } from './workloads.js';

const MARK = 'node-medic/bad';

/** What a person can do to the cluster, and see of it. */
export class World extends Workloads {
  call = this.api.call;
  create = this.api.create;
  patch = this.api.patch;
  node = this.api.node;
  patchNode = this.api.patchNode;

  instanceOf = (name: string): Machine | undefined => this.machines().findLast(({ nodeName }) => nodeName === name);

  nodeNames = async (): Promise<string[]> => (await this.api.list('nodes')).map(({ metadata }) => metadata.name).sort();

  /** The nodes that are Ready, and whose machines are not being ended. */
  async readyNodes(): Promise<string[]> {
    const ending = this.autoScaling
      .instances()
      .filter(isTerminating)
      .map(({ nodeName }) => nodeName);
    const ready = (await this.api.list('nodes')).filter(isReady).map(({ metadata }) => metadata.name);
    return ready.filter((name) => !ending.includes(name));
  }

  taintOn = async (name: string, key = MARK): Promise<Taint | undefined> => taintOf(await this.node(name), key);

  /** What `kubectl describe node` shows: `Reason: sentence`. */
  statusOf = async (name: string): Promise<string | undefined> =>
    (await this.node(name))?.metadata.annotations?.['node-medic/status'];

  deleteLedger = (name = 'ledger'): Promise<unknown> => this.call('DELETE', pathOf('configmaps', 'node-medic', name));

  addNamespace = (name: string, labels: StringMap = {}): Promise<unknown> =>
    this.api.apply(pathOf('namespaces', undefined, name), {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { name, labels },
    });

  /** A namespace that DEVELOPER may edit, by Kubernetes' own role `edit`. */
  async addDeveloperNamespace(namespace: string): Promise<void> {
    const apiGroup = 'rbac.authorization.k8s.io';
    await this.addNamespace(namespace);
    await this.api.apply(pathOf('rolebindings', namespace, DEVELOPER.name), {
      apiVersion: `${apiGroup}/v1`,
      kind: 'RoleBinding',
      metadata: { name: DEVELOPER.name },
      roleRef: { apiGroup, kind: 'ClusterRole', name: 'edit' },
      subjects: [{ apiGroup, kind: 'User', name: DEVELOPER.name }],
    });
  }

  addPriorityClass = (name: string, value: number): Promise<unknown> =>
    this.api.apply(pathOf('priorityclasses', undefined, name), {
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name },
      value,
    });

  taint(name: string, text = `${MARK}=:NoSchedule`): Promise<void> {
    const taint = aTaint(text);
    return this.api.editTaints(name, (taints) => [
      ...taints.filter(({ key, effect }) => key !== taint.key || effect !== taint.effect),
      taint,
    ]);
  }

  untaint = (name: string, key = MARK): Promise<void> =>
    this.api.editTaints(name, (taints) => taints.filter((taint) => taint.key !== key));

  setCondition = (name: string, type: string, status: string, reason?: string): Promise<void> =>
    this.api.putCondition(name, aCondition(type, status, this.kubelet.timeOn(name), reason));

  killKubelet = (name: string): Promise<void> => this.kubelet.kill(name);

  reviveKubelet = (name: string): Promise<void> => this.kubelet.revive(name);

  /** From now on the node stamps its conditions, pods and Events with a clock that is `ms` ahead. */
  skewClock = (name: string, ms: number): unknown => this.kubelet.skews.set(name, ms);

  /** These groups' nodes then have GPUs only while the device plugin's pod runs, and a shutdown ends that pod. */
  async addGpuOperator(groups: Hardware[], { managesDriver = false } = {}): Promise<void> {
    this.gpuOperator.groups = groups;
    await this.tick();
    await this.addDaemonSet(DEVICE_PLUGIN);
    const nodes = [...this.kubelet.shown].filter(
      ([{ group }, { ready }]) => groups.includes(group) && ready === 'True',
    );
    await this.until(
      'the plugin runs',
      async () => (await this.readyPodsOf(DEVICE_PLUGIN.name)).length >= nodes.length,
    );
    this.gpuOperator.managesDriver = managesDriver;
    for (const group of groups) Object.assign(group, { devicePlugin: DEVICE_PLUGIN.name, gracefulShutdown: true });
  }

  /** A name that no plugin offers any more. The Node lists it until its next boot, and then shows zero. */
  addStaleResource = (name: string, resources: StringMap): Promise<unknown> =>
    this.api.patchNodeStatus(name, { allocatable: resources, capacity: resources });

  /** The Kubernetes Events about a node or a pod, as `Reason: sentence`. */
  async eventsOn(name: string): Promise<string[]> {
    return (await this.api.list('events'))
      .filter(({ involvedObject, source }) => involvedObject.name === name && source?.component === 'node-medic')
      .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
      .map(({ reason, message }) => `${reason}: ${message}`);
  }

  report = (name: string, detail: object = {}, type = 'Node Unhealthy', source = 'acme.check'): object =>
    anEvent(
      source,
      type,
      { instanceId: this.instanceOf(name)?.id, reason: 'MountFailing', ...detail },
      this.clock.now(),
    );

  /** What Auto Scaling sends when the node's instance waits for this termination hook. */
  lifecycleAction(name: string, LifecycleHookName = 'node-medic-drain'): object {
    const instance = this.autoScaling.instances().findLast(({ nodeName }) => nodeName === name);
    const detail = {
      EC2InstanceId: instance?.id,
      AutoScalingGroupName: instance?.group.id,
      LifecycleHookName,
      LifecycleTransition: 'autoscaling:EC2_INSTANCE_TERMINATING',
      Origin: 'AutoScalingGroup',
      Destination: instance && isWarm(instance) ? 'WarmPool' : 'EC2',
    };
    return anEvent('aws.autoscaling', 'EC2 Instance-terminate Lifecycle Action', detail, this.clock.now());
  }

  spotWarning = (name: string): object =>
    anEvent(
      'aws.ec2',
      'EC2 Spot Instance Interruption Warning',
      { 'instance-id': this.instanceOf(name)?.id, 'instance-action': 'terminate' },
      this.clock.now(),
    );
}
