import './loopback.js';
import { setTimeout as delay } from 'node:timers/promises';
import { HOUR, systemClock } from '../shared/basics/time.js';
import { parseConfig } from '../shared/config/parse.js';
import { manifestPath, manifests } from '../shared/install/manifests.js';
import { AutoScalingModel } from './aws/auto-scaling.js';
import { BusModel } from './aws/bus.js';
import { EksModel } from './aws/eks.js';
import { EmbeddedCluster } from './cluster/embedded.js';
import { Kubelet } from './cluster/kubelet.js';
import { pathOf } from './cluster/objects.js';
import { RealCluster } from './cluster/real.js';
import { CLUSTER } from './loopback.js';
import { eventually } from './net.js';
import { Wire } from './wire.js';

export const configFor = (input) => parseConfig({ cluster: CLUSTER, ...input }, () => 'test') as any;

/** A cluster, an AWS account and a clock, wired together and moving on in ticks. */
export class Clockwork {
  config;
  readonly clock;
  readonly autoScaling;
  readonly eks;
  readonly bus = new BusModel();
  readonly cluster;
  readonly kubelet;
  readonly wire;
  /** Runs after every tick, for checks that must always hold. */
  onTick = (): unknown => undefined;
  private skipped = -HOUR;
  private ticking: Promise<unknown> = Promise.resolve();
  private timers = [];

  /** With `plane` the cluster is real. With `realTime` the clock also runs by itself, for programs outside this process. */
  constructor(input = {}, { plane, realTime = false, startAt = Date.now() }: any = {}) {
    this.config = configFor(input);
    this.clock = {
      now: () => (realTime ? Date.now() : startAt) + this.skipped,
      sleep: realTime ? systemClock.sleep : (ms) => this.advance(ms),
    };
    this.autoScaling = new AutoScalingModel(this.clock);
    this.eks = new EksModel(this.autoScaling);
    this.cluster = plane ? new RealCluster(plane, this.clock) : new EmbeddedCluster(this.clock);
    this.kubelet = new Kubelet(this.cluster, this.autoScaling.instances, this.clock);
    this.wire = new Wire(this.config, { autoscaling: this.autoScaling, eks: this.eks, events: this.bus }, this.cluster);
  }

  /** Adds the groups, whose nodes are then an hour old, and applies the manifests. */
  async start(...groups) {
    const added = groups.map((group) => this.autoScaling.addGroup(group));
    await this.tick();
    this.skipped += HOUR;
    await this.applyManifests();
    return added;
  }

  async reconfigure(input) {
    this.config = configFor(input);
    this.wire.reconfigure(this.config);
    await this.applyManifests();
  }

  async applyManifests(webhook?) {
    const objects = manifests({ ...this.config, webhook: Boolean(webhook) }, () => webhook);
    for (const body of objects)
      await this.call(
        'PATCH',
        `${manifestPath(body)}?fieldManager=test&force=true`,
        body,
        'application/apply-patch+yaml',
      );
    if (!this.cluster.checksAccess) return;
    // The authorizer learns of new roles a moment later.
    for (const { metadata, rules = [] } of objects as any) {
      for (const { apiGroups, resources, verbs, resourceNames } of rules) {
        const [resource, subresource] = resources[0].split('/');
        const resourceAttributes = {
          group: apiGroups[0],
          resource,
          subresource,
          verb: verbs.at(-1),
          namespace: metadata.namespace,
          name: resourceNames?.[0],
        };
        const ask = () =>
          this.call('POST', pathOf('subjectaccessreviews'), { spec: { groups: [metadata.name], resourceAttributes } });
        await eventually('RBAC applies', async () => (await ask()).status.allowed);
      }
    }
  }

  /** Lets AWS, the kubelets and the controllers catch up with the clock. */
  tick() {
    this.ticking = this.ticking.then(async () => {
      const due = this.timers.filter(({ at }) => at <= this.clock.now());
      this.timers = this.timers.filter((timer) => !due.includes(timer));
      for (const { happening } of due) await happening();
      this.autoScaling.tick();
      let rounds = 0;
      do await this.kubelet.tick();
      while ((await this.cluster.control()) && ++rounds < 10);
      await this.onTick();
    });
    return this.ticking;
  }

  async advance(ms) {
    const until = this.clock.now() + ms;
    await this.tick();
    this.skipped += Math.max(0, until - this.clock.now());
    await this.tick();
  }

  after(ms, happening) {
    this.timers.push({ at: this.clock.now() + ms, happening });
  }

  /** Waits, with the clock standing still, for something that a real controller has yet to do. */
  async until(what, probe) {
    if (this.cluster.checksAccess) return eventually(what, () => this.tick().then(probe), 20);
    await this.tick();
    if (!(await probe())) throw new Error(`expected that ${what}`);
  }

  async call(method, path, body?, contentType?) {
    const reply = await this.cluster.admin({ method, path, body, contentType });
    if (reply.status >= 300 && reply.status !== 404)
      throw new Error(`${method} ${path}: ${reply.status} ${reply.body.message}`);
    return reply.status === 404 ? undefined : reply.body;
  }

  /** For programs that run on the real clock. Gives a function that stops it. */
  keepTicking(every = 50) {
    let isOn = true;
    const loop = (async () => {
      while (isOn) await this.tick().then(() => delay(every));
    })();
    return () => {
      isOn = false;
      return loop;
    };
  }
}
