import { describe, expect } from 'vitest';
import { aPod } from '../../sandbox/cluster/objects.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { mark, removal } from '../support/marks.js';
import { PROTECTED } from '../support/pods.js';
import { scenario } from './scenario.js';

const EVICT = 'create pods/eviction';
const TERMINATE = 'autoscaling:TerminateInstanceInAutoScalingGroup';
const EXCLUDED = 'node.kubernetes.io/exclude-from-external-load-balancers';
const pinnedTo = (node) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });
const endings = ({ wire }) =>
  wire.calls.filter(({ who, action }) => who === 'reaper' && [EVICT, 'delete pods'].includes(action));
const isExcluded = async (world, name) => EXCLUDED in (await world.node(name)).metadata.labels;

/** Gives a function that says when the next such call came. */
function timeOfCall(world, match) {
  let at;
  world.wire.intercept(
    match,
    first(() => (at = world.clock.now())),
  );
  return () => at;
}

describe('a pod that has started nothing', () => {
  scenario('is waited for while it pulls its image, until startTimeout', {}, async ({ world, medic, terminated }) => {
    await world.addPod({ name: 'large', node: 'web-1', startsAfter: 5 * HOUR });
    await world.taint('web-1');
    await world.advance(58 * MINUTE);
    await medic.reap();
    expect(terminated()).toEqual([]);
    await world.advance(2 * MINUTE);
    await medic.reap();
    expect((await world.eventsOn('web-1')).at(-1)).toMatch(/^Terminated: .*default\/large/);
  });

  for (const failsWith of ['FailedMount', 'FailedAttachVolume', 'FailedCreatePodSandBox', 'ImagePullBackOff']) {
    scenario(`is given up after 5 minutes of ${failsWith}, unless it is protected`, {}, async (stage) => {
      const { world, medic, terminated } = stage;
      await world.addPod({ name: 'precious', node: 'web-1', failsWith, annotations: PROTECTED });
      await world.addPod({ name: 'stuck', node: 'web-2', failsWith });
      for (const name of ['web-1', 'web-2']) await world.taint(name);
      await medic.sweepFor(4);
      expect(terminated()).toEqual([]);
      await medic.sweepFor(2);
      expect((await world.eventsOn('web-2')).at(-1)).toMatch(new RegExp(`^Terminated: .*default/stuck .*${failsWith}`));
      await world.advance(2 * HOUR);
      await medic.sweepFor(2);
      expect(terminated()).toEqual(['web-2']);
    });
  }

  scenario('is waited for if its mount failed at first, and it now pulls', {}, async ({ world, medic, terminated }) => {
    await world.addVolume('data');
    const mend = world.breakPods({ failsWith: 'FailedMount' });
    await world.addPod({ name: 'slow', node: 'web-1', volume: 'data', startsAfter: 20 * MINUTE });
    await world.advance(MINUTE);
    mend();
    await world.taint('web-1');
    await medic.sweepFor(8);
    expect(terminated()).toEqual([]);
  });

  scenario('is given up, though its native sidecar runs', {}, async ({ world, medic, terminated }) => {
    await world.addPod({ name: 'job', node: 'web-1', sidecar: true, failsWith: 'ImagePullBackOff' });
    await world.advance(10 * MINUTE);
    expect((await world.pod('job')).status.initContainerStatuses).toMatchObject([{ state: { running: {} } }]);
    await world.taint('web-1');
    await medic.sweepFor(2);
    expect(terminated()).toEqual(['web-1']);
  });
});

describe("other tools' annotations", () => {
  scenario('a duration protects a pod for that long from its start', {}, async ({ world, medic, disrupted }) => {
    await world.addPod({ name: 'training', node: 'web-1', annotations: { 'karpenter.sh/do-not-disrupt': '3h60m' } });
    await world.advance(HOUR);
    await world.taint('web-1', mark('drain'));
    await medic.reap();
    await world.advance(3 * HOUR - MINUTE);
    await medic.reap();
    expect(disrupted()).toEqual([]);
    await medic.sweepFor(3);
    expect(disrupted()).toEqual(['training']);
  });

  scenario('each value on a pod means what its tool says', {}, async ({ world, medic, disrupted }) => {
    const SAFE = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
    const pods = {
      completing: { annotations: { [SAFE]: 'on-completion' } },
      legacy: { annotations: { 'karpenter.sh/do-not-evict': 'true' } },
      torn: { annotations: { [SAFE]: 'true', 'karpenter.sh/do-not-disrupt': 'true' } },
      'daemon-like': { annotations: { 'cluster-autoscaler.kubernetes.io/daemonset-pod': 'true' } },
      'bare-but-safe': { owner: null, annotations: { [SAFE]: 'true' } },
      'not-a-duration': { annotations: { 'karpenter.sh/do-not-disrupt': 'false' } },
    };
    for (const [name, pod] of Object.entries(pods)) await world.addPod({ name, node: 'web-1', ...pod });
    await world.taint('web-1', mark('drain'));
    await medic.reap();
    expect(disrupted()).toEqual(['bare-but-safe', 'not-a-duration']);
  });

  const idlePool = {
    config: { pools: [{ name: 'ci', match: { name: 'ci' }, onDemand: { max: 3, idleTimeout: '1m' } }] },
    groups: [{ name: 'ci', size: 1 }],
  };
  for (const key of ['cluster-autoscaler.kubernetes.io/scale-down-disabled', 'karpenter.sh/do-not-disrupt']) {
    scenario(`${key} on a node stops its idle removal, but no mark`, idlePool, async ({ world, medic, terminated }) => {
      await world.patchNode('ci-1', { metadata: { annotations: { [key]: 'true' } } });
      await medic.sweepFor(5);
      expect([terminated(), (await world.node('ci-1')).spec.unschedulable]).toEqual([[], undefined]);
      await world.taint('ci-1');
      await medic.reap();
      expect(terminated()).toEqual(['ci-1']);
    });
  }
});

describe('the order of a drain', () => {
  const agentLast = { evictLast: [{ matchLabels: { role: 'agent' } }] };

  scenario(
    'is ordinary pods, critical ones, evictLast; each after the last has gone',
    removal(agentLast),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await world.addPod({ name: 'agent', node: 'web-1', labels: { role: 'agent' } });
      await world.addPod({
        name: 'storage',
        node: 'web-1',
        priorityClass: 'system-node-critical',
        exitTakes: 20 * SECOND,
      });
      await world.addPod({ name: 'client', node: 'web-1', exitTakes: 20 * SECOND });
      const left = [];
      world.wire.intercept(
        EVICT,
        first(async () => left.push((await world.cluster.list('pods')).length)),
        3,
      );
      await world.taint('web-1', mark('drain'));
      await medic.sweepUntil('it goes', () => terminated().length > 0, 3);
      expect([endings(world).map(({ name }) => name), left]).toEqual([
        ['client', 'storage', 'agent'],
        [3, 2, 1],
      ]);
    },
  );

  scenario('a job that binds just after the cordon keeps its agent', removal(agentLast), async (stage) => {
    const { world, medic, disrupted } = stage;
    await world.addPod({ name: 'agent', node: 'web-1', labels: { role: 'agent' } });
    await world.taint('web-1');
    world.after(SECOND, () => world.create('pods', aPod({ name: 'job', node: 'web-1' })));
    await medic.sweepFor(2);
    expect([disrupted(), await isExcluded(world, 'web-1')]).toEqual([[], false]);
  });

  for (const mode of ['drain', 'force', 'wait']) {
    scenario(`a pod that comes back is ended twice at most in ${mode}`, removal(agentLast), async (stage) => {
      const { world, medic, terminated } = stage;
      const labels = mode === 'wait' ? { role: 'agent' } : {};
      await world.addApp({
        name: 'operator',
        replicas: 1,
        toleratesAll: true,
        labels,
        exitTakes: 5 * SECOND,
        spec: pinnedTo('web-1'),
      });
      await world.taint('web-1', mark(mode));
      await medic.sweepUntil('it goes', () => terminated().length > 0, 3);
      expect(endings(world)).toHaveLength(2);
    });
  }

  scenario(
    'one whose template names the node is chased only until the quiet period shows that it comes back',
    {},
    async ({ world, medic, terminated }) => {
      await world.addApp({ name: 'pinned', replicas: 1, exitTakes: 8 * SECOND, node: 'web-1' });
      await world.taint('web-1', mark('drain'));
      await medic.sweepUntil('it goes', () => terminated().length > 0, 3);
      expect(endings(world).length).toBeLessThan(10);
    },
  );

  scenario('in wait, a tolerating pod that lands is a running job', removal(agentLast), async (stage) => {
    const { world, medic, terminated, disrupted } = stage;
    await world.taint('web-1');
    world.after(3 * SECOND, () => world.create('pods', aPod({ name: 'job', node: 'web-1', toleratesAll: true })));
    await medic.sweepFor(3);
    expect([terminated(), disrupted()]).toEqual([[], []]);
  });

  for (const status of [500, 400, 403, 404, 409, 429]) {
    scenario(`a webhook's ${status} is a refusal that quotes it`, {}, async ({ world, medic }) => {
      await world.addPod({ name: 'kafka-0', node: 'web-1' });
      const words = 'admission webhook "drain.example.com" denied the request: The pod will be rolled by the operator';
      world.wire.intercept(EVICT, () => failure(status, words), 99);
      await world.taint('web-1', mark('drain'));
      await medic.reap();
      expect(await world.statusOf('web-1')).toMatch(/^EvictionRefused: .*will be rolled by the operator/);
    });
  }

  scenario('a pod that keeps its node, or that force deletes, is told once', {}, async ({ world, medic }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.addPod({ name: 'short', node: 'web-1', runsFor: MINUTE });
    await medic.deliver(world.report('web-1'));
    await medic.sweepFor(3);
    expect(await world.eventsOn('job')).toEqual([expect.stringMatching(/web-1.*MountFailing/)]);
    await world.taint('web-1', mark('force'));
    await medic.sweepFor(2);
    expect((await world.eventsOn('job')).slice(1)).toEqual([expect.stringMatching(/force/)]);
  });

  scenario("a pod that was already there is not taken for its sibling's successor", {}, async (stage) => {
    const { world, medic, terminated, disrupted } = stage;
    const worker = { node: 'web-1', toleratesAll: true };
    await world.addPod({ ...worker, name: 'first' });
    await world.addPod({
      ...worker,
      name: 'sibling',
      annotations: { 'karpenter.sh/do-not-disrupt': '5m' },
      exitTakes: SECOND,
    });
    await world.taint('web-1', mark('drain'));
    await medic.reap();
    await world.addPod({ ...worker, name: 'successor' });
    await medic.sweepUntil('it goes', () => terminated().length > 0, 10);
    expect(disrupted()).toEqual(['first', 'sibling', 'successor']);
  });
});

describe('before the terminate call', () => {
  for (const [what, unmountTakes, wait] of [
    ['its unmount', 40 * SECOND, 40 * SECOND],
    ['volumeTimeout', HOUR, 2 * MINUTE],
  ]) {
    scenario(`a volume keeps the node until ${what}; a DaemonSet's does not`, {}, async (stage) => {
      const { world, medic, terminated } = stage;
      await world.addPod({ name: 'agent', node: 'web-1', owner: 'DaemonSet', volume: 'logs' });
      await world.addPod({ name: 'db-0', node: 'web-1', volume: 'data', unmountTakes });
      const [evictedAt, terminatedAt] = [timeOfCall(world, EVICT), timeOfCall(world, TERMINATE)];
      await world.taint('web-1', mark('drain'));
      await medic.sweepUntil('it goes', () => terminated().length > 0, 4);
      expect(terminatedAt() - evictedAt()).toBeGreaterThanOrEqual(Number(wait));
      expect(terminatedAt() - evictedAt()).toBeLessThan(Number(wait) + 15 * SECOND);
    });
  }

  scenario('a node leaves its load balancers in its turn', removal({ loadBalancerDelay: '45s' }), async (stage) => {
    const { world, medic, terminated } = stage;
    const isLabelling = ({ input }) => input?.metadata?.labels?.[EXCLUDED];
    const [labelledAt, terminatedAt] = [timeOfCall(world, isLabelling), timeOfCall(world, TERMINATE)];
    for (const name of ['web-1', 'web-2']) await world.taint(name);
    world.wire.intercept(
      'list nodes',
      first(() => world.clock.sleep(5 * SECOND)),
    );
    await medic.reap();
    expect([terminated(), await isExcluded(world, 'web-2')]).toEqual([['web-1'], false]);
    expect(terminatedAt() - labelledAt()).toBeGreaterThanOrEqual(45 * SECOND);
  });

  scenario('a surge stays a target until its replacement is Ready', {}, async ({ world, medic }) => {
    await world.taint('web-1', mark('surge'));
    await medic.reap();
    expect(await isExcluded(world, 'web-1')).toBe(false);
  });

  scenario("a drain does not wait out a long grace on a dead node, nor for EKS's hook", {}, async (stage) => {
    const { world, medic, terminated } = stage;
    await world.addPod({ name: 'db-0', node: 'web-1', spec: { terminationGracePeriodSeconds: 6 * 3600 } });
    await world.killKubelet('web-1');
    await world.taint('web-1', mark('drain'));
    await medic.sweepFor(9);
    expect(terminated()).toEqual([]);
    await medic.sweepFor(4);
    expect([terminated(), await world.node('web-1')]).toEqual([['web-1'], undefined]);
  });
});

describe('a slot', () => {
  for (const [joinTimeout, failures] of [
    ['15m', 1],
    ['25m', 0],
  ]) {
    scenario(
      `waits for a node that takes 18 minutes, with joinTimeout ${joinTimeout}`,
      removal({ joinTimeout }),
      async (stage) => {
        const { world, medic, group, terminated } = stage;
        group.bootTime = 18 * MINUTE;
        for (const name of ['web-1', 'web-2']) await world.taint(name);
        await medic.sweepFor(17);
        expect([terminated(), (await medic.ledger()).groups[group.id].failures?.inARow ?? 0]).toEqual([
          ['web-1'],
          failures,
        ]);
        await medic.sweepUntil('the second goes', () => terminated().length === 2, 4);
      },
    );
  }

  const full = {
    groups: [{ name: 'web', size: 3, zones: ['a'], allocatable: { cpu: '1', memory: '16Gi', pods: '110' } }],
  };
  scenario('of a shrink is held until the evicted pods have room', removal({ shrink: true }, full), async (stage) => {
    const { world, medic, terminated } = stage;
    await world.addApp({ name: 'shop', replicas: 3, requests: { cpu: '1' } });
    for (const name of ['web-1', 'web-2']) await world.taint(name, mark('drain', 'PreferNoSchedule'));
    await medic.sweepFor(5);
    expect([terminated(), endings(world).length]).toEqual([['web-1'], 1]);
    world.autoScaling.addGroup({ name: 'spare', size: 1 });
    await medic.sweepUntil('the second goes', () => terminated().length === 2, 3);
  });
});
