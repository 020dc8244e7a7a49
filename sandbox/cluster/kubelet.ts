import type { Taint } from 'kubernetes-types/core/v1.js';
import type { Timeline } from '../timeline.js';
import { type Api, nodePath } from './api.js';
import { type Look, lookOf, statusOf } from './look.js';
import type { Machine } from './machine.js';
import { isFinished, isHealthy, NOT_READY, UNREACHABLE } from './matching.js';
import { aCondition, aNode } from './objects.js';
import { PodRunner } from './pod-runner.js';
import type { Pod } from './types.js';
import { Volumes } from './volumes.js';

const READINESS = {
  True: { reason: 'KubeletReady', taints: [] },
  False: { reason: 'KubeletNotReady', taints: [NOT_READY] },
  Unknown: { reason: 'NodeStatusUnknown', taints: [UNREACHABLE] },
} satisfies Record<Look['ready'], { reason: string; taints: Taint[] }>;

/** The cloud controller's taint for a stopped instance. */
const SHUT_DOWN: Taint = { key: 'node.cloudprovider.kubernetes.io/shutdown', effect: 'NoSchedule' };

const NEVER = Number.POSITIVE_INFINITY;

/** Stands in for every kubelet and for the node controllers: it keeps a Node for each machine, and runs its pods. */
export class Kubelet extends PodRunner {
  /** Nodes whose kubelet does nothing, until they reboot. */
  dead = new Set<string>();
  /** Called with each new node's name when it is first Ready. */
  onJoin = (_name: string): unknown => undefined;
  /** As the node controller does, mark the pods of an unreachable node unready, and delete them when their toleration ends. */
  evictsFromSilentNodes = false;
  readonly shown = new Map<Machine, Look>();
  private readonly volumes: Volumes;

  constructor(api: Api, clock: Timeline, machines: () => Machine[]) {
    super(api, clock, machines);
    this.volumes = new Volumes(api, clock);
  }

  async tick(): Promise<void> {
    const machines = new Set(this.machines());
    for (const machine of this.shown.keys()) if (!machines.has(machine)) await this.deregister(machine);
    const silent = new Set(this.dead);
    const needsPods = [...machines].some(({ group }) => group.devicePlugin);
    const plugins = needsPods ? await this.api.list('pods') : [];
    for (const machine of machines) {
      if (!this.shown.has(machine) && !this.clock.hasCome(machine.registersAt)) continue;
      const [shown, look] = [this.shown.get(machine), lookOf(machine, this.clock, this.pluginSince(machine, plugins))];
      if (look.ready === 'Unknown') silent.add(machine.nodeName);
      if (!shown) await this.register(machine, look);
      else if (shown.ready !== look.ready || shown.boot !== look.boot || shown.hasGpus !== look.hasGpus)
        await this.show(machine, look, shown);
    }
    const all = await this.api.list('pods');
    const pods = all.filter(({ spec }) => spec.nodeName && !silent.has(spec.nodeName));
    if (this.evictsFromSilentNodes && silent.size > 0)
      await Promise.all(all.flatMap((pod) => (silent.has(pod.spec.nodeName ?? '') && this.abandon(pod)) || []));
    await Promise.all(pods.flatMap((pod) => this.run(pod) ?? []));
    await this.volumes.report(pods, silent);
  }

  async kill(name: string): Promise<void> {
    this.dead.add(name);
    await this.report({ nodeName: name }, 'Unknown');
  }

  /** The kubelet is started again, with no reboot. */
  async revive(name: string): Promise<void> {
    this.dead.delete(name);
    for (const [machine, look] of this.shown) if (machine.nodeName === name) await this.report(machine, look.ready);
  }

  private pluginSince(machine: Machine, pods: Pod[]): number {
    const { group, nodeName } = machine;
    if (!group.devicePlugin) return 0;
    const isPlugin = (pod: Pod): boolean =>
      pod.spec.nodeName === nodeName && pod.metadata.labels?.app === group.devicePlugin;
    const plugin = pods.find((pod) => isPlugin(pod) && isHealthy(pod));
    if (!plugin) return NEVER;
    return this.shown.get(machine)?.hasGpus ? 0 : this.startOf(plugin);
  }

  private async register(machine: Machine, look: Look): Promise<void> {
    const { id, nodeName: name, zone, instanceType, ownership } = machine;
    // A name that is still taken has to wait for the old Node to go.
    if (await this.api.node(name)) return;
    const { reason, taints } = READINESS[look.ready];
    const { metadata, status, ...node } = aNode({
      name,
      instanceId: id,
      zone,
      taints: [...machine.taints, ...taints],
      labels: { 'node.kubernetes.io/instance-type': instanceType, ...machine.labels },
      conditions: [aCondition('Ready', look.ready, this.timeOn(name), reason)],
    });
    await this.api.create('nodes', {
      ...node,
      metadata: { ...metadata, ...ownership },
      status: { ...status, ...statusOf(machine, look) },
    });
    this.shown.set(machine, look);
    if (look.ready === 'True') await this.onJoin(name);
  }

  private async show(machine: Machine, look: Look, shown: Look): Promise<void> {
    const name = machine.nodeName;
    if (look.boot > shown.boot) this.dead.delete(name);
    if (this.dead.has(name)) return;
    this.shown.set(machine, look);
    // While the machine is down, nothing but the node controller's verdict changes.
    const listed = (await this.api.node(name))?.status.allocatable;
    const status = look.ready === 'Unknown' ? {} : statusOf(machine, look, listed);
    if (look.ready === shown.ready) await this.api.patchNodeStatus(name, status);
    else await this.report(machine, look.ready, status);
    if (look.ready === 'Unknown' && machine.group.gracefulShutdown) await this.shutDown(name);
    if (look.boot === 0 && shown.ready === 'False' && look.ready === 'True') await this.onJoin(name);
  }

  /** The pods stay, as `Failed`, and their controllers have to make new ones. */
  private async shutDown(name: string): Promise<void> {
    const pods = (await this.api.list('pods')).filter((pod) => pod.spec.nodeName === name && !isFinished(pod));
    for (const pod of pods) await this.finish(pod, 143);
  }

  private async report(
    { nodeName: name, isStopped }: Pick<Machine, 'nodeName' | 'isStopped'>,
    ready: Look['ready'],
    status?: object,
  ): Promise<void> {
    const { reason, taints } = READINESS[ready];
    const now = ready === 'Unknown' ? this.clock.now() : this.timeOn(name);
    await this.api.putCondition(name, aCondition('Ready', ready, now, reason), status);
    const evicting = this.evictsFromSilentNodes && ready === 'Unknown' ? [{ ...UNREACHABLE, effect: 'NoExecute' }] : [];
    const isOthers = ({ key }: Taint): boolean => [NOT_READY, UNREACHABLE, SHUT_DOWN].every((own) => own.key !== key);
    await this.api.editTaints(name, (present) => [
      ...present.filter(isOthers),
      ...taints,
      ...evicting,
      ...(isStopped ? [SHUT_DOWN] : []),
    ]);
  }

  private async deregister(machine: Machine): Promise<void> {
    const name = machine.nodeName;
    this.shown.delete(machine);
    this.dead.delete(name);
    this.skews.delete(name);
    this.volumes.forget(name);
    await this.api.call('DELETE', nodePath(name));
    const pods = (await this.api.list('pods')).filter(({ spec }) => spec.nodeName === name);
    await Promise.all(pods.map((pod) => this.removePod(pod)));
  }
}
