import type { Taint } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../../shared/basics/collections.js';
import type { Timeline } from '../timeline.js';
import { type Api, nodePath } from './api.js';
import type { Machine } from './machine.js';
import { NOT_READY, UNREACHABLE } from './matching.js';
import { aCondition, aNode } from './objects.js';
import { PodRunner } from './pod-runner.js';
import { Volumes } from './volumes.js';

/** What a machine's Node shows. */
interface Look {
  ready: 'True' | 'False' | 'Unknown';
  boot: number;
  hasGpus: boolean;
}

const READINESS = {
  True: { reason: 'KubeletReady', taints: [] },
  False: { reason: 'KubeletNotReady', taints: [NOT_READY] },
  Unknown: { reason: 'NodeStatusUnknown', taints: [UNREACHABLE] },
} satisfies Record<Look['ready'], { reason: string; taints: Taint[] }>;

const isGpu = (resource: string): boolean => resource.includes('/');

/** A new node has no GPUs at all until its device plugin reports; a rebooted one shows zero. */
function allocatableOf({ allocatable }: Machine, { hasGpus, boot }: Look): StringMap {
  if (hasGpus) return allocatable;
  const all = Object.entries(allocatable).filter(([resource]) => boot > 0 || !isGpu(resource));
  return Object.fromEntries(all.map(([resource, quantity]) => [resource, isGpu(resource) ? '0' : quantity]));
}

function statusOf(machine: Machine, look: Look): object {
  const allocatable = allocatableOf(machine, look);
  return { allocatable, capacity: allocatable, nodeInfo: { bootID: `${machine.id}-boot-${look.boot}` } };
}

/** Stands in for every kubelet and for the node controllers: it keeps a Node for each machine, and runs its pods. */
export class Kubelet extends PodRunner {
  /** Nodes whose kubelet does nothing, until they reboot. */
  dead = new Set<string>();
  /** Called with each new node's name when it is first Ready. */
  onJoin = (_name: string): unknown => undefined;
  private readonly shown = new Map<Machine, Look>();
  private readonly volumes: Volumes;

  constructor(api: Api, clock: Timeline, machines: () => Machine[]) {
    super(api, clock, machines);
    this.volumes = new Volumes(api, clock);
  }

  async tick(): Promise<void> {
    const machines = new Set(this.machines());
    for (const machine of this.shown.keys()) if (!machines.has(machine)) await this.deregister(machine);
    const silent = new Set(this.dead);
    for (const machine of machines) {
      if (!this.shown.has(machine) && !this.clock.hasCome(machine.registersAt)) continue;
      const [shown, look] = [this.shown.get(machine), this.lookOf(machine)];
      if (look.ready === 'Unknown') silent.add(machine.nodeName);
      if (!shown) await this.register(machine, look);
      else if (shown.ready !== look.ready || shown.boot !== look.boot || shown.hasGpus !== look.hasGpus)
        await this.show(machine, look, shown);
    }
    const pods = (await this.api.list('pods')).filter(({ spec }) => spec.nodeName && !silent.has(spec.nodeName));
    await Promise.all(pods.flatMap((pod) => this.run(pod) ?? []));
    await this.volumes.report(pods, silent);
  }

  async kill(name: string): Promise<void> {
    this.dead.add(name);
    await this.report(name, 'Unknown');
  }

  /** After a reboot call the Node still looks as it did for a while, then is unreachable, and comes back unready. */
  private lookOf({ joinsAt, reboots, group, allocatable }: Machine): Look {
    const { rebootTime, gpuDelay } = group;
    const noticedAfter = Math.min(rebootTime / 4, 45_000);
    const boot = reboots.findLastIndex((at) => this.clock.hasCome(at + noticedAfter)) + 1;
    const calledAt = reboots[boot - 1];
    if (calledAt !== undefined && !this.clock.hasCome(calledAt + rebootTime * 0.75))
      return { ready: 'Unknown', boot: boot - 1, hasGpus: true };
    const readyAt = calledAt === undefined ? joinsAt : calledAt + rebootTime;
    const hasGpus = !Object.keys(allocatable).some(isGpu) || this.clock.hasCome(readyAt + gpuDelay);
    return { ready: this.clock.hasCome(readyAt) ? 'True' : 'False', boot, hasGpus };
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
      conditions: [aCondition('Ready', look.ready, this.clock.now(), reason)],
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
    if (look.ready === shown.ready) await this.api.patchNodeStatus(name, statusOf(machine, look));
    else await this.report(name, look.ready, statusOf(machine, look));
    if (look.boot === 0 && shown.ready === 'False' && look.ready === 'True') await this.onJoin(name);
  }

  private async report(name: string, ready: Look['ready'], status?: object): Promise<void> {
    const { reason, taints } = READINESS[ready];
    await this.api.putCondition(name, aCondition('Ready', ready, this.clock.now(), reason), status);
    const isOthers = ({ key }: Taint): boolean => key !== NOT_READY.key && key !== UNREACHABLE.key;
    await this.api.editTaints(name, (present) => [...present.filter(isOthers), ...taints]);
  }

  private async deregister(machine: Machine): Promise<void> {
    const name = machine.nodeName;
    this.shown.delete(machine);
    this.dead.delete(name);
    this.volumes.forget(name);
    await this.api.call('DELETE', nodePath(name));
    const pods = (await this.api.list('pods')).filter(({ spec }) => spec.nodeName === name);
    await Promise.all(pods.map((pod) => this.removePod(pod)));
  }
}
