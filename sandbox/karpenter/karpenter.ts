import { MINUTE } from '../../shared/basics/time.js';
import { type Api, nodePath, podPath } from '../cluster/api.js';
import { booting, instanceId } from '../cluster/machine.js';
import { isReady, taintOf, tolerates } from '../cluster/matching.js';
import { aCondition } from '../cluster/objects.js';
import { pathOf } from '../cluster/routes.js';
import type { KubeObject, Node, NodeClaim } from '../cluster/types.js';
import { CLUSTER, ZONES } from '../loopback.js';
import type { Timeline } from '../timeline.js';
import { launchesFor } from './provisioning.js';
import { beginReboot, followReboot } from './reboots.js';
import {
  API_VERSION,
  aNodeClaim,
  aNodePool,
  aNodePoolObject,
  type ClaimedMachine,
  DISRUPTED,
  FINALIZER,
  type NodePool,
  type NodePoolOptions,
} from './resources.js';

type Ending = NonNullable<ClaimedMachine['ending']>;

/** Keeps its instances' ids apart from Auto Scaling's. */
const FIRST_SERIAL = 0xca000000;

const claimPath = ({ claimName }: ClaimedMachine): string => pathOf('nodeclaims', undefined, claimName);

const hasShield = ({ metadata }: KubeObject, name: string): boolean =>
  metadata.annotations?.[`karpenter.sh/${name}`] === 'true';

const isDrifted = ({ image, group }: ClaimedMachine): boolean => image !== group.image;

/** When Karpenter's node repair would force the node out. */
function repairAt({ status: { conditions = [] } }: Node): number {
  const times = conditions
    .filter(({ type, status }) => type.endsWith('Ready') && status !== 'True')
    .map(({ type, lastTransitionTime = '' }) => {
      const patience = type === 'AcceleratedHardwareReady' ? 10 * MINUTE : 30 * MINUTE;
      return Date.parse(lastTransitionTime) + patience;
    });
  return Math.min(...times);
}

/**
 * A stand-in for Karpenter, written from its documents, that works only through the Kubernetes API. Real Karpenter may
 * consolidate any node; this one picks those that are cordoned, which is the worst case for a job that we wait for.
 */
export class Karpenter {
  pools: NodePool[] = [];
  /** Called when it sees that a NodeClaim is being deleted. */
  onTerminate = (_machine: ClaimedMachine, _cause: Ending): unknown => undefined;
  private serial = FIRST_SERIAL;
  /** Each pool's NodePool, as it was last applied. */
  private readonly applied = new Map<NodePool, string>();

  constructor(
    private readonly api: Api,
    private readonly clock: Timeline,
  ) {}

  machines = (): ClaimedMachine[] => this.pools.flatMap(({ machines }) => machines);

  async addPool(options: NodePoolOptions): Promise<NodePool> {
    const pool = aNodePool(options);
    this.pools.push(pool);
    for (let index = 0; index < (options.size ?? 0); index++)
      Object.assign(await this.launch(pool), { registersAt: 0, joinsAt: 0 });
    return pool;
  }

  async reboot(nodeName: string): Promise<void> {
    const machine = this.machines().find((each) => each.nodeName === nodeName);
    if (!machine) throw new Error(`${nodeName} is not Karpenter's`);
    await beginReboot(machine, this.api, this.clock);
  }

  async tick(): Promise<void> {
    if (this.pools.length === 0) return;
    for (const pool of this.pools) await this.apply(pool);
    const [claims, nodes] = [await this.api.list('nodeclaims'), await this.api.list('nodes')];
    for (const machine of this.machines()) {
      const claim = claims.find(({ metadata }) => metadata.name === machine.claimName);
      const node = nodes.find(({ metadata }) => metadata.name === machine.nodeName);
      if (node && claim) await this.recordProgress(machine, claim, node);
      if (node && machine.rebooting) await followReboot(machine, node, this.api, this.clock);
      if (!machine.ending) await this.judge(machine, claim, node);
      if (machine.ending) await this.terminate(machine, node);
    }
    for (const pool of launchesFor(this.pools, nodes, await this.api.list('pods'))) await this.launch(pool);
  }

  private async apply(pool: NodePool): Promise<void> {
    const terms = `${pool.replicas} ${pool.replacesDrifted}`;
    if (this.applied.get(pool) === terms) return;
    this.applied.set(pool, terms);
    await this.api.apply(pathOf('nodepools', undefined, pool.name), aNodePoolObject(pool));
  }

  private async launch(pool: NodePool): Promise<ClaimedMachine> {
    const [id, now] = [instanceId(++this.serial), this.clock.now()];
    const nodeName = `${pool.name}-${++pool.launched}`;
    const claimName = `claim-${nodeName}`;
    const zone = ZONES[(pool.launched - 1) % ZONES.length] ?? '';
    const uid = (await this.api.create('nodeclaims', aNodeClaim(claimName, pool)))?.metadata.uid ?? '';
    const owner = { apiVersion: API_VERSION, kind: 'NodeClaim', name: claimName, uid, blockOwnerDeletion: true };
    const machine: ClaimedMachine = {
      ...booting(pool, now),
      id,
      nodeName,
      claimName,
      group: pool,
      zone,
      launchedAt: now,
      tags: { [`kubernetes.io/cluster/${CLUSTER}`]: 'owned', 'karpenter.sh/nodepool': pool.name },
      taints: pool.taints,
      labels: pool.labels,
      ownership: { ownerReferences: [owner], finalizers: [FINALIZER] },
    };
    pool.machines.push(machine);
    const status = { providerID: `aws:///${zone}/${id}`, conditions: [aCondition('Launched', 'True', now)] };
    await this.api.patch(`${claimPath(machine)}/status`, { status });
    return machine;
  }

  private async recordProgress(machine: ClaimedMachine, { status }: NodeClaim, node: Node): Promise<void> {
    const reached = ['Launched', 'Registered', ...(this.clock.hasCome(machine.joinsAt) ? ['Initialized'] : [])];
    if (isDrifted(machine)) reached.push('Drifted');
    if (status?.conditions?.map(({ type }) => type).join() === reached.join()) return;
    const conditions = reached.map((type) => aCondition(type, 'True', this.clock.now()));
    await this.api.patch(`${claimPath(machine)}/status`, { status: { nodeName: node.metadata.name, conditions } });
  }

  private async judge(machine: ClaimedMachine, claim?: NodeClaim, node?: Node): Promise<void> {
    const isDeleted = !claim || claim.metadata.deletionTimestamp || node?.metadata.deletionTimestamp;
    machine.ending = isDeleted ? 'call' : node && (await this.ownReason(machine, node));
    if (!machine.ending) return;
    this.onTerminate(machine, machine.ending);
    await this.api.call('DELETE', claimPath(machine));
  }

  private async ownReason(machine: ClaimedMachine, node: Node): Promise<Ending | undefined> {
    const { expireAfter = Number.POSITIVE_INFINITY, repairs, honoursDoNotRepair, consolidateAfter } = machine.group;
    if (this.clock.hasCome(machine.launchedAt + expireAfter)) return 'expiry';
    const staying = machine.group.machines.filter(({ ending }) => !ending);
    // A static pool that shrinks ignores a node's do-not-disrupt.
    if (staying.length > (machine.group.replicas ?? staying.length)) return 'scale-down';
    if (machine.rebooting) return undefined;
    const mayRepair = repairs && !(honoursDoNotRepair && hasShield(node, 'do-not-repair'));
    if (mayRepair && this.clock.hasCome(repairAt(node))) return 'repair';
    machine.cordonedAt = node.spec.unschedulable ? (machine.cordonedAt ?? this.clock.now()) : undefined;
    const isSettled = machine.group.machines.every(({ ending, joinsAt }) => !ending && joinsAt <= this.clock.now());
    const drifts = machine.group.replacesDrifted && isDrifted(machine) && isSettled;
    const consolidates = machine.cordonedAt !== undefined && this.clock.hasCome(machine.cordonedAt + consolidateAfter);
    if (!drifts && !consolidates) return undefined;
    const pods = await this.api.workloadOn(machine.nodeName);
    if ([node, ...pods].some((each) => hasShield(each, 'do-not-disrupt'))) return undefined;
    return drifts ? 'drift' : 'consolidation';
  }

  private async terminate(machine: ClaimedMachine, node?: Node): Promise<void> {
    if (machine.goneAt === undefined && node && !(await this.drain(machine, node))) return;
    machine.goneAt ??= this.clock.now() + machine.group.shutdownTime;
    if (!this.clock.hasCome(machine.goneAt)) return;
    machine.group.machines = machine.group.machines.filter((each) => each !== machine);
    for (const path of [nodePath(machine.nodeName), claimPath(machine)])
      await this.api.patch(path, { metadata: { finalizers: null } });
  }

  /** Gives whether the machine may go. A budget or a protected pod blocks that for ever, unless this is a repair. */
  private async drain({ nodeName, ending }: ClaimedMachine, node: Node): Promise<boolean> {
    if (!taintOf(node, DISRUPTED.key)) await this.api.editTaints(nodeName, (taints) => [...taints, DISRUPTED]);
    const pods = (await this.api.workloadOn(nodeName)).filter((pod) => !tolerates(pod, DISRUPTED));
    for (const pod of pods) {
      if (ending === 'repair') await this.api.call('DELETE', podPath(pod), { gracePeriodSeconds: 0 });
      else if (!hasShield(pod, 'do-not-disrupt')) await this.api.evict(pod);
    }
    // It stops waiting for a pod that a dead kubelet will never end.
    const isOver = ({ metadata: { deletionTimestamp } }: KubeObject): boolean =>
      deletionTimestamp !== undefined && this.clock.hasCome(Date.parse(deletionTimestamp) + MINUTE);
    const awaitsVolumes = isReady(node) && Boolean(node.status.volumesInUse?.length);
    return ending === 'repair' || (pods.every(isOver) && !awaitsVolumes);
  }
}
