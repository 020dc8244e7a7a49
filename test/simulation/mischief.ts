import { AwsError } from '../../sandbox/aws/error.js';
import { taintOf } from '../../sandbox/cluster/matching.js';
import { aPod } from '../../sandbox/cluster/objects.js';
import { failure, isWrite, Lost } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';

const CLAIM = 'node-medic/workload';

/** What people, workloads, AWS and the network do during a history. */
export class Mischief {
  faultsOn = true;
  /** Events on their way to intake. */
  queue = [];
  userCordons = new Set();
  private serial = 0;
  private staleUntil = 0;

  constructor(
    private readonly world,
    private readonly referee,
    private readonly random,
    private readonly note,
  ) {
    world.wire.everyCall = (call, perform) => this.onCall(call, perform);
  }

  async act() {
    const { world, random, referee } = this;
    const nodes = world.cluster.list('nodes');
    const marked = nodes.filter((node) => taintOf(node, 'node-medic/bad'));
    const action = random.pick([
      ...Array(3).fill('mark'),
      'unmark',
      'unmark',
      'report',
      'report',
      'recover',
      'spot',
      'pod',
      'pod',
      'finish',
      'team',
      'team',
      'cordon',
      'resize',
      'stale',
      'stale',
      'forget',
    ]);
    const { name } =
      random.pick((action === 'unmark' || action === 'recover') && marked.length > 0 ? marked : nodes)?.metadata ?? {};
    const instance = name && world.instanceOf(name);
    if (!instance) return;
    const { group } = instance;
    const actions = {
      mark: async () => {
        const taint = `node-medic/bad=${random.pick(['', '', 'surge', 'drain', 'force'])}:${random.pick(['NoSchedule', 'PreferNoSchedule'])}`;
        await actions.unmark();
        await world.taint(name, taint);
        return taint;
      },
      unmark: () => world.untaint(name).then(() => referee.markChanged(instance)),
      report: () =>
        this.send(
          instance,
          world.report(name, { mode: random.pick(['wait', 'drain']) }, 'Node Unhealthy', random.pick(['a', 'b'])),
        ),
      recover: () => this.send(instance, world.report(name, {}, 'Node Healthy', random.pick(['a', 'b']))),
      spot: () => referee.spotWarned.add(instance.id) && this.send(instance, world.spotWarning(name)),
      pod: () =>
        this.addPod({ annotations: random.chance(0.3) ? { 'karpenter.sh/do-not-disrupt': 'true' } : undefined }),
      finish: async () => {
        const pod = random.pick(
          world.cluster.list('pods').filter((each) => each.status.phase === 'Running' && !each.metadata.labels?.app),
        );
        return Boolean(pod && (await world.kubelet.finish(pod))) && pod.metadata.name;
      },
      team: () =>
        world.config.pools.length > 0 &&
        this.addPod({ pool: 'pool', labels: { team: random.pick(['a', 'b', 'c']) }, requests: { cpu: '2' } }),
      cordon: () =>
        group.name !== 'pool' &&
        this.userCordons.add(name) &&
        world.patchNode(name, { spec: { unschedulable: true } }).then(() => undefined),
      resize: () => group.name !== 'pool' && this.resize(group, random.pick([-1, 1])),
      stale: () => this.freeze(random.between(10, 120) * SECOND),
      forget: () => {
        const ledger = random.pick(['ledger', 'pools']);
        referee.ledgerLostAt[ledger] = world.clock.now();
        return world.deleteLedger(ledger).then(() => ledger);
      },
    };
    const detail = await actions[action]();
    if (detail !== false) this.note(`${action} ${name} ${detail ?? ''}`);
  }

  /** Takes a batch off the queue, in any order. Some events stay to come again, and some are never seen. */
  takeEvents() {
    const { random } = this;
    const batch = this.queue.filter(() => random.chance(0.7)).sort(() => random.between(-1, 1));
    this.queue = this.queue.filter((event) => random.chance(batch.includes(event) ? 0.3 : 0.8));
    return batch;
  }

  private send(instance, event) {
    if (event['detail-type'] !== 'Node Healthy') this.referee.reported.add(instance.id);
    this.queue.push(event);
    return `${event.source} ${event.detail.mode ?? ''}`;
  }

  private async addPod(options) {
    const { random, world } = this;
    const name = `pod-${++this.serial}`;
    await world.create(
      'pods',
      aPod({ name, runsFor: random.between(20, 240) * SECOND, exitTakes: random.pick([0, 0, 3]) * SECOND, ...options }),
    );
    return `${name} ${options.labels?.team ?? ''}`;
  }

  private resize(group, change) {
    if (group.desired + change < 1) return false;
    group.desired += change;
    if (change < 0) this.referee.repaid(group, 1);
    group.resizedAt = this.world.clock.now();
    if (this.world.clock.now() < this.staleUntil) this.referee.distrustSize(group);
    return change;
  }

  private freeze(ms) {
    const { autoScaling, clock } = this.world;
    autoScaling.freezeDescribe(ms);
    this.staleUntil = clock.now() + ms;
    for (const group of autoScaling.groups)
      if (group.name === 'pool' || clock.now() - group.resizedAt < 2 * MINUTE) this.referee.distrustSize(group);
    return `${ms / SECOND}s`;
  }

  /** A busy scheduler still binds a pod up to 2 s after a node was closed to it. */
  private bindLate(before, after) {
    const { world, random, referee } = this;
    const { name } = after.metadata;
    const claim = taintOf(before, CLAIM)?.value;
    const isClosed = claim
      ? claim !== 'unclaimed' && taintOf(after, CLAIM)?.value === 'unclaimed'
      : after.spec.unschedulable && !before.spec.unschedulable;
    const model =
      claim && world.cluster.list('pods').find(({ spec }) => spec.tolerations?.some(({ value }) => value === claim));
    if (!isClosed || (claim && !model) || (!claim && name.startsWith('pool')) || !random.chance(0.3)) return;
    const [instance, delay] = [world.instanceOf(name), random.between(1, 2000)];
    const at = world.clock.now() + delay;
    world.after(delay, async () => {
      referee.require(!(instance?.endedByUsAt < at), `${name} was terminated while a pod could still be bound to it`);
      if (instance?.state === 'InService')
        this.note(`late bind ${name} ${await this.addPod({ node: name, labels: model?.metadata.labels })}`);
    });
  }

  private async onCall(call, perform) {
    const { random, referee, world } = this;
    const isAws = call.action.includes(':');
    const label = () =>
      `${call.who}: ${call.action} ${call.name ?? call.input?.InstanceId ?? call.input?.InstanceIds ?? call.input?.DesiredCapacity ?? ''}`;
    const isExposed = this.faultsOn && call.who !== 'admin';
    // The dangerous moments are few, so they get more than their share of bad luck.
    const risk = isExposed ? (isWrite(call) && !/events|configmaps/.test(call.action) ? 0.06 : 0.005) : 0;
    if (random.chance(risk)) await this.act();
    if (random.chance(risk / 2)) {
      this.note(`${label()} is throttled`);
      return isAws
        ? Promise.reject(new AwsError('Throttling', 'Rate exceeded'))
        : random.pick([failure(401, 'Unauthorized'), { status: 429, body: 'Too many requests' }]);
    }
    if (random.chance(risk / 3)) {
      this.note(`${label()} is lost`);
      throw new Lost('lost');
    }

    const before =
      call.action === 'patch nodes' && world.cluster.list('nodes').find(({ metadata }) => metadata.name === call.name);
    referee.sawRequest(call);
    const reply = await perform();
    referee.sawReply(call, reply);
    if (before && reply.status === 200) {
      if (taintOf(before, 'node-medic/bad')?.value !== taintOf(reply.body, 'node-medic/bad')?.value)
        referee.markChanged(world.instanceOf(call.name));
      if (this.faultsOn) this.bindLate(before, reply.body);
    }
    if (isWrite(call) && !/events|configmaps/.test(call.action)) {
      this.note(
        () =>
          `${label()} ${call.input?.ShouldDecrementDesiredCapacity ? 'with decrement' : ''}${call.input?.metadata?.annotations?.['node-medic/status']?.split(':')[0] ?? ''} ${reply.status ?? ''}`,
      );
    }
    if (!random.chance(isAws ? risk * 2 : risk / 2)) return reply;
    this.note(`${label()} loses its reply`);
    throw new Lost('lost');
  }
}
