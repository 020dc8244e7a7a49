import './loopback.js';
import { setTimeout as delay } from 'node:timers/promises';
import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { type Clock, HOUR, SECOND, systemClock } from '../shared/basics/time.js';
import { parseConfig } from '../shared/config/parse.js';
import { type Manifest, manifestPath, manifests } from '../shared/install/manifests.js';
import type { WebhookTarget } from '../shared/install/webhook.js';
import type { ClusterConfig } from '../shared/run/runtime.js';
import { GpuOperator } from './agents/gpu-operator.js';
import { MonitoringAgent } from './agents/monitoring-agent.js';
import { ClusterAutoscaler } from './autoscaler/cluster-autoscaler.js';
import { AutoScalingModel } from './aws/auto-scaling.js';
import { BusModel } from './aws/bus.js';
import { Ec2Model } from './aws/ec2.js';
import { EksModel } from './aws/eks.js';
import { EksDrain } from './aws/eks-drain.js';
import type { Group, GroupOptions } from './aws/groups.js';
import { IamModel } from './aws/iam.js';
import { SnsModel } from './aws/sns.js';
import { Api } from './cluster/api.js';
import type { ControlPlane } from './cluster/control-plane.js';
import { EmbeddedCluster } from './cluster/embedded.js';
import { EventExpiry } from './cluster/event-expiry.js';
import { Kubelet } from './cluster/kubelet.js';
import type { Machine } from './cluster/machine.js';
import { RealCluster } from './cluster/real.js';
import { pathOf } from './cluster/routes.js';
import type { Cluster } from './cluster/types.js';
import { Karpenter } from './karpenter/karpenter.js';
import { DEFINITIONS, type NodePool, type NodePoolOptions } from './karpenter/resources.js';
import { CLUSTER } from './loopback.js';
import { eventually } from './net.js';
import { Timeline } from './timeline.js';
import { Wire } from './wire.js';

const MOST_ROUNDS_IN_A_TICK = 10;
const PATIENCE = 20 * SECOND;

export const configFor = (input: object = {}): ClusterConfig =>
  parseConfig({ cluster: CLUSTER, ...input }, () => 'test') as ClusterConfig;

export interface WorldOptions {
  /** With this the cluster is real. */
  plane?: ControlPlane;
  /** The clock also runs by itself, for programs outside this process. */
  realTime?: boolean;
  startAt?: number;
}

/** A cluster, an AWS account and a clock, wired together and moving on in ticks. */
export class Clockwork {
  config: ClusterConfig;
  iam: IamModel;
  readonly timeline: Timeline;
  /** The clock that the product gets. */
  readonly clock: Clock;
  readonly autoScaling: AutoScalingModel;
  readonly eks: EksModel;
  readonly ec2: Ec2Model;
  readonly bus = new BusModel();
  readonly sns = new SnsModel();
  readonly services: Record<string, object>;
  readonly cluster: Cluster;
  readonly api: Api;
  readonly kubelet: Kubelet;
  readonly karpenter: Karpenter;
  readonly clusterAutoscaler: ClusterAutoscaler;
  readonly gpuOperator: GpuOperator;
  readonly monitoringAgent: MonitoringAgent;
  readonly eventExpiry: EventExpiry;
  readonly wire = new Wire(this);
  /** Runs after every tick, for checks that must always hold. */
  onTick = (): unknown => undefined;
  private readonly eksDrain: EksDrain;
  private ticking: Promise<void> = Promise.resolve();

  constructor(input: object = {}, { plane, realTime = false, startAt = Date.now() }: WorldOptions = {}) {
    const timeline = new Timeline(() => (realTime ? Date.now() : startAt) - HOUR, this.tick, Boolean(plane));
    this.timeline = timeline;
    this.clock = realTime ? { ...systemClock, now: timeline.now } : timeline;
    this.config = configFor(input);
    this.autoScaling = new AutoScalingModel(timeline);
    this.eks = new EksModel(this.autoScaling, timeline);
    this.ec2 = new Ec2Model(this.machines, this.autoScaling, timeline);
    this.iam = new IamModel(this.config, this.autoScaling, this.machines);
    this.services = { autoscaling: this.autoScaling, eks: this.eks, ec2: this.ec2, events: this.bus, sns: this.sns };
    this.cluster = plane ? new RealCluster(plane, timeline) : new EmbeddedCluster(timeline);
    this.api = new Api(this.cluster, this.onChange);
    this.kubelet = new Kubelet(this.api, timeline, this.machines);
    this.karpenter = new Karpenter(this.api, timeline);
    this.clusterAutoscaler = new ClusterAutoscaler(this.autoScaling, this.api, timeline);
    this.gpuOperator = new GpuOperator(this.api, this.kubelet, timeline);
    this.monitoringAgent = new MonitoringAgent(this.api, this.kubelet, timeline);
    this.eventExpiry = new EventExpiry(this.api, timeline);
    this.eksDrain = new EksDrain(this.autoScaling, this.api, this.kubelet, timeline);
  }

  machines = (): Machine[] => [...this.autoScaling.instances(), ...this.karpenter.machines()];

  onChange = (): void => this.timeline.touch();

  /** Adds the groups, whose nodes are then an hour old, and applies the manifests. */
  async start(...groups: GroupOptions[]): Promise<Group[]> {
    const added = groups.map((group) => this.autoScaling.addGroup(group));
    await this.tick();
    this.timeline.skip(HOUR);
    await this.applyManifests();
    return added;
  }

  /** Installs the stand-in for Karpenter, if need be. Before `start`, the pool's nodes will be an hour old too. */
  async addNodePool(options: NodePoolOptions): Promise<NodePool> {
    for (const definition of DEFINITIONS) {
      const { name } = definition.metadata;
      await this.api.apply(pathOf('customresourcedefinitions', undefined, name), definition);
      await this.untilServed(name);
    }
    const pool = await this.karpenter.addPool(options);
    await this.tick();
    return pool;
  }

  /** Lets the stand-in for Cluster Autoscaler manage these groups. */
  addClusterAutoscaler(groups = this.autoScaling.groups): ClusterAutoscaler {
    for (const group of groups) group.tags['k8s.io/cluster-autoscaler/enabled'] = 'true';
    this.clusterAutoscaler.groups = [...groups];
    return this.clusterAutoscaler;
  }

  async reconfigure(input: object): Promise<void> {
    this.config = configFor(input);
    this.iam = new IamModel(this.config, this.autoScaling, this.machines);
    await this.applyManifests();
  }

  async applyManifests(webhook?: WebhookTarget): Promise<void> {
    const objects = manifests({ ...this.config, webhook: Boolean(webhook) }, () => webhook ?? { url: '' });
    for (const manifest of objects) await this.api.apply(manifestPath(manifest), manifest);
    if (this.cluster.checksAccess) for (const manifest of objects) await this.untilInForce(manifest);
  }

  /** Lets AWS, the kubelets and the controllers catch up with the clock. */
  tick = (): Promise<void> => {
    this.ticking = this.ticking.then(() => this.catchUp());
    return this.timeline.standStill(this.ticking);
  };

  async advance(ms: number): Promise<void> {
    await this.tick();
    if (this.clock === this.timeline) await this.timeline.sleep(ms);
    else this.timeline.skip(ms);
    await this.tick();
  }

  /** Makes something happen when the clock gets there. */
  after(ms: number, happening: () => unknown): void {
    const happen = async (): Promise<void> => {
      await happening();
      this.onChange();
    };
    if (this.clock === this.timeline) this.timeline.setTimer(ms, happen, false);
    else setTimeout(happen, ms);
  }

  /** Waits, with the clock standing still, for something that a real controller has yet to do. */
  async until(what: string, probe: () => unknown): Promise<void> {
    const deadline = Date.now() + (this.cluster.checksAccess ? PATIENCE : 0);
    for (await this.tick(); !(await probe()); await this.tick()) {
      if (Date.now() >= deadline) throw new Error(`expected that ${what}`);
      await this.timeline.standStill(delay(25));
    }
  }

  /** For programs that run on the real clock. Gives a function that stops it. */
  keepTicking(every = 50): () => Promise<void> {
    let isOn = true;
    const loop = (async () => {
      while (isOn) await this.tick().then(() => delay(every));
    })();
    return () => {
      isOn = false;
      return loop;
    };
  }

  private async catchUp(): Promise<void> {
    await this.eventExpiry.tick();
    for (let round = 1; ; round++) {
      this.timeline.forgetChanges();
      this.eks.tick();
      await this.eksDrain.tick();
      this.autoScaling.tick();
      await this.karpenter.tick();
      await this.kubelet.tick();
      await this.gpuOperator.tick();
      await this.monitoringAgent.tick();
      if (!(await this.cluster.control()) || round === MOST_ROUNDS_IN_A_TICK) break;
    }
    await this.clusterAutoscaler.tick();
    await this.onTick();
  }

  /** The real API server learns of a new role or definition a moment later. */
  private async untilInForce(manifest: Manifest): Promise<void> {
    const { name, namespace } = manifest.metadata;
    if (manifest.apiVersion.startsWith('apiextensions')) return this.untilServed(name);
    if (!/^node-medic:(intake|reaper|pools)$/.test(name)) return;
    for (const { apiGroups = [], resources = [], verbs, resourceNames = [] } of (manifest.rules ??
      []) as PolicyRule[]) {
      const [resource, subresource] = resources[0]?.split('/') ?? [];
      const asked = {
        group: apiGroups[0],
        resource,
        subresource,
        verb: verbs.at(-1),
        namespace,
        name: resourceNames[0],
      };
      const review = { metadata: {}, spec: { groups: [name], resourceAttributes: asked } };
      await eventually(
        'RBAC applies',
        async () => (await this.api.create('subjectaccessreviews', review))?.status.allowed,
      );
    }
  }

  private async untilServed(definition: string): Promise<void> {
    const path = pathOf(definition.replace(/\..*/, ''));
    await this.until(`${definition} is served`, () => this.api.call('GET', path));
  }
}
