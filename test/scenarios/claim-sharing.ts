// What one team's claim may cost the others.
import { describe, expect } from 'vitest';
import { failure } from '../../sandbox/cluster/routes.js';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import {
  addClaim,
  addClaimPod,
  claimable,
  claimPath,
  claimStatus,
  nodeOf,
  nodesLabelled,
  nodesOf,
  RESIZE,
  runUntilPlaced,
  setting,
  sweepEvery,
  untilNodes,
} from '../support/pools.js';
import { scenario } from './scenario.js';

describe('a claim that makes writes fail', () => {
  const forbidLabel = (world) =>
    world.wire.intercept(
      ({ action, input }) => action === 'patch nodes' && input.metadata?.labels?.forbidden,
      () => failure(403, 'a policy forbids the label'),
      Infinity,
    );

  scenario('backs off, fails no sweep, and leaves the node to others', setting(claimable()), async (stage) => {
    const { world, medic, group } = stage;
    forbidLabel(world);
    await addClaim(world, 'bad', { start: 'Now', labels: { forbidden: 'yes' } });
    await medic.sweepFor(4);
    expect(await claimStatus(world, 'bad')).toMatchObject({
      state: 'Invalid',
      reason: 'ClaimRejected',
      message: expect.stringContaining('a policy forbids the label'),
    });
    await addClaim(world, 'good');
    await addClaimPod(world, 'a', 'good.default');
    await runUntilPlaced(stage, 'a');
    expect(group.launched).toBe(1);
    await sweepEvery(stage, 4, 14);
    expect(group.launched).toBeLessThanOrEqual(3);
    await world.patch(claimPath('bad'), { spec: { labels: null } });
    await untilNodes(stage, 'bad.default', 1);
  });

  scenario('after an edit keeps its running pod, and then lets the node go', setting(claimable()), async (stage) => {
    const { world, medic, group } = stage;
    await addClaim(world, 'train');
    await addClaimPod(world, 'a', 'train.default');
    await runUntilPlaced(stage, 'a');
    forbidLabel(world);
    await world.patch(claimPath('train'), { spec: { labels: { forbidden: 'yes' } } });
    await medic.sweepFor(2);
    expect(await claimStatus(world, 'train')).toMatchObject({ reason: 'ClaimRejected', nodes: 1 });
    await world.finishPod('a');
    await sweepEvery(stage, 6, 4);
    expect(group.desired).toBe(0);
  });

  scenario('with one tag too many for the instance is told so', setting(claimable(), { size: 1 }), async (stage) => {
    const { world, medic } = stage;
    const { tags } = world.instanceOf('gpu-a-1');
    for (let index = 0; index < 50; index++) tags[`theirs-${index}`] = 'x';
    await addClaim(world, 'train', { start: 'Now', tags: { owner: 'me' } });
    await medic.sweepFor(2);
    expect(await claimStatus(world, 'train')).toMatchObject({
      reason: 'ClaimRejected',
      message: expect.stringContaining('maximum number of Tags'),
    });
  });
});

describe("a claim's empty nodes", () => {
  scenario('are kept no longer than maxIdleTimeout', setting(claimable({ maxIdleTimeout: '2m' })), async (stage) => {
    const { world, medic, group } = stage;
    await addClaim(world, 'hoard', { count: 3, start: 'Now', idleTimeout: '999d' });
    await addClaim(world, 'usual', { start: 'Now' });
    await untilNodes(stage, 'usual.default', 1);
    expect(await claimStatus(world, 'hoard')).toMatchObject({
      state: 'Invalid',
      reason: 'OverLimit',
      message: expect.stringContaining('at most 2m'),
    });
    await medic.sweepUntil('the pool is at zero', () => group.desired === 0, 4);
    expect(group.launched).toBe(1);
  });

  scenario('are freed when it is deleted, whatever finalizer it has', setting(claimable()), async (stage) => {
    const { world } = stage;
    await addClaim(world, 'train', { start: 'Now', idleTimeout: '999d' });
    await untilNodes(stage, 'train.default', 1);
    await world.patch(claimPath('train'), { metadata: { finalizers: ['example.com/never'] } });
    await world.call('DELETE', claimPath('train'));
    await untilNodes(stage, 'train.default', 0);
  });

  scenario(
    'go all together, so that its next job gets all or none',
    setting(claimable({}, { max: 3 })),
    async (stage) => {
      const { world, medic } = stage;
      await addClaim(world, 'train', { count: 3 });
      await addClaim(world, 'other', { count: 2 });
      await addClaimPod(world, 'first', 'train.default');
      await runUntilPlaced(stage, 'first');
      await world.finishPod('first');
      await addClaimPod(world, 'theirs', 'other.default');
      await runUntilPlaced(stage, 'theirs');
      expect(await claimStatus(world, 'train')).toMatchObject({ state: 'Idle', nodes: 0 });
      const job = ['a', 'b', 'c'];
      for (const name of job) await addClaimPod(world, name, 'train.default');
      await medic.sweepFor(2);
      expect([(await nodesOf(world, job)).filter(Boolean), (await claimStatus(world, 'train')).state]).toEqual([
        [],
        'Pending',
      ]);
      await world.finishPod('theirs');
      await runUntilPlaced(stage, ...job);
    },
  );

  scenario(
    "go by the claim's own timeout, also when they emptied at different times",
    setting(claimable()),
    async (stage) => {
      const { world, medic, group } = stage;
      await addClaim(world, 'train', { count: 2, idleTimeout: '2m' });
      for (const name of ['a', 'b']) await addClaimPod(world, name, 'train.default');
      await runUntilPlaced(stage, 'a', 'b');
      await world.finishPod('a');
      await medic.sweepFor(3);
      await world.finishPod('b');
      await medic.sweepFor(1);
      expect([await nodesLabelled(world, 'train.default'), group.desired]).toEqual([[], 1]);
      await medic.sweepUntil('the pool is at zero', () => group.desired === 0, 3);
    },
  );
});

describe("a claim's place in the queue", () => {
  scenario('keeps others waiting for an hour at most', setting(claimable()), async (stage) => {
    const { world, medic } = stage;
    await world.addNamespace('other');
    await addClaim(world, 'notebook');
    await addClaimPod(world, 'notebook', 'notebook.default');
    await runUntilPlaced(stage, 'notebook');
    await addClaim(world, 'all', { count: 4, start: 'Now' });
    await medic.sweepFor(1);
    await addClaim(world, 'small', {}, 'other');
    await addClaimPod(world, 'small', 'small.other', { namespace: 'other' });
    await medic.sweepFor(1);
    expect((await claimStatus(world, 'small', 'other')).reason).toBe('Queued');
    await world.advance(HOUR);
    await runUntilPlaced(stage, 'other/small');
    await world.finishPod('small', 'other');
    await world.finishPod('notebook');
    await untilNodes(stage, 'all.default', 4);
  });

  const latecomers = {
    'an edit to start: Now': {
      early: (world) => addClaim(world, 'late'),
      late: (world) => world.patch(claimPath('late'), { spec: { start: 'Now' } }),
    },
    'its creation, however old its pod is': {
      early: (world) => addClaimPod(world, 'old', 'late.default'),
      late: (world) => addClaim(world, 'late'),
    },
  };
  for (const [what, { early, late }] of Object.entries(latecomers))
    scenario(`counts from ${what}`, setting(claimable({}, { max: 1 })), async (stage) => {
      const { world, medic } = stage;
      await early(world);
      for (const name of ['busy', 'patient']) await addClaim(world, name);
      await addClaimPod(world, 'busy', 'busy.default');
      await runUntilPlaced(stage, 'busy');
      await addClaimPod(world, 'patient', 'patient.default');
      await sweepEvery(stage, 30, 1);
      await late(world);
      await medic.sweepFor(1);
      await world.finishPod('busy');
      await medic.sweepFor(2);
      expect(await nodeOf(world, 'patient')).toBe('gpu-a-1');
    });
});

describe('a claim whose pod can run nowhere launches one node for each trial', () => {
  scenario('if the pod is too large', setting(claimable(), { followsLatest: true }), async (stage) => {
    const { world, group } = stage;
    await addClaim(world, 'train', { count: 4 });
    await addClaimPod(world, 'huge', 'train.default', { requests: { cpu: '64' } });
    const growths = [];
    world.wire.intercept(
      RESIZE,
      (call, perform) => {
        growths.push(call.input.DesiredCapacity - group.desired);
        return perform();
      },
      Infinity,
    );
    await sweepEvery(stage, 4, 12);
    expect([growths.length > 1, Math.max(...growths)]).toEqual([true, 1]);
  });

  scenario('if the scheduler refuses it', setting(claimable({}, { idleTimeout: '2m' })), async (stage) => {
    const { world, medic, group } = stage;
    const term = { labelSelector: { matchLabels: { app: 'absent' } }, topologyKey: 'kubernetes.io/hostname' };
    await addClaim(world, 'train', { count: 3 });
    await addClaimPod(world, 'lonely', 'train.default', {
      spec: {
        nodeSelector: { 'node-medic/claim': 'train.default' },
        affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } },
      },
    });
    await untilNodes(stage, 'train.default', 3);
    await medic.sweepUntil('the pool is at zero', () => group.desired === 0, 15);
    await world.advance(30 * MINUTE);
    await medic.sweepFor(1);
    expect(group.desired).toBe(1);
  });
});

describe("a claim's status", () => {
  scenario('says that its marked node takes no new pods', setting(claimable()), async (stage) => {
    const { world, medic } = stage;
    await addClaim(world, 'train');
    await addClaimPod(world, 'a', 'train.default');
    await runUntilPlaced(stage, 'a');
    await world.taint('gpu-a-1');
    await medic.sweepFor(1);
    expect(await claimStatus(world, 'train')).toMatchObject({
      nodes: 1,
      reason: 'NodesUnavailable',
      message: expect.stringContaining('gpu-a-1'),
    });
  });
});
