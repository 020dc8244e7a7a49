import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { isWrite, Lost } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
import { uninstall } from '../../shared/install/uninstall.js';
import {
  addClaim,
  addClaimPod,
  addGpuPod,
  claimable,
  claimPath,
  claimStatus,
  nodeOf,
  nodesLabelled,
  published,
  runUntilPlaced,
  setting,
  standing,
  untilNodes,
} from '../support/pools.js';
import { scenario } from './scenario.js';

const DEFINITION = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/poolclaims.pools.node-medic';

describe('a claim', () => {
  scenario(
    'gets its count when a pod asks, and gives the nodes to the next with no launch',
    setting(claimable()),
    async (stage) => {
      const { world, medic, group } = stage;
      await addClaim(world, 'train', {
        count: 2,
        labels: { phase: 'train' },
        tags: { 'cost-center': '42', owner: 'me' },
      });
      await medic.sweepFor(1);
      expect([group.launched, await claimStatus(world, 'train')]).toMatchObject([
        0,
        { state: 'Idle', conditions: [{ status: 'True' }] },
      ]);
      await addClaimPod(world, 'a', 'train.default');
      await runUntilPlaced(stage, 'a');
      expect(await nodesLabelled(world, 'train.default')).toEqual(['gpu-a-1', 'gpu-a-2']);
      expect([
        (await world.node('gpu-a-2')).metadata.labels.phase,
        world.instanceOf('gpu-a-2').tags['cost-center'],
      ]).toEqual(['train', '42']);
      expect(await claimStatus(world, 'train')).toMatchObject({ state: 'Ready', nodes: 2 });

      await world.finishPod('a');
      await addClaim(world, 'tune', { count: 2, start: 'Now', tags: { 'cost-center': '7' } });
      await untilNodes(stage, 'tune.default', 2);
      const { tags } = world.instanceOf('gpu-a-1');
      expect([
        group.launched,
        tags['cost-center'],
        tags.owner,
        (await world.node('gpu-a-1')).metadata.labels.phase,
      ]).toEqual([2, '7', undefined, undefined]);
      expect(await stage.writesDuring(() => medic.sweepFor(2))).toEqual([]);
    },
  );

  scenario(
    'with start: Now fires once for each generation, and goes by its own idle timeout',
    setting(claimable()),
    async (stage) => {
      const { world, medic, group } = stage;
      await addClaim(world, 'train', { start: 'Now', idleTimeout: '2m' });
      await medic.sweepFor(1);
      expect(await claimStatus(world, 'train')).toMatchObject({ state: 'Pending', conditions: [{ status: 'False' }] });
      await untilNodes(stage, 'train.default', 1);
      await medic.sweepUntil('it is back at zero', () => group.instances.length === 0, 5);
      await world.deleteLedger('pools');
      await medic.sweepFor(2);
      expect([group.launched, (await claimStatus(world, 'train')).state]).toEqual([1, 'Idle']);
      await world.patch(claimPath('train'), { spec: { count: 2 } });
      await untilNodes(stage, 'train.default', 2);
    },
  );

  scenario(
    'grows to its max, keeps its min while in use, and then goes to zero',
    setting(claimable()),
    async (stage) => {
      const { world, medic, group } = stage;
      await addClaim(world, 'train', { min: 2, max: 3, idleTimeout: '1m' });
      const pods = ['a', 'b', 'c'];
      for (const name of pods) await addClaimPod(world, name, 'train.default');
      await runUntilPlaced(stage, ...pods);
      await addClaimPod(world, 'd', 'train.default');
      await medic.sweepFor(1);
      expect([group.desired, await world.eventsOn('d')]).toEqual([3, [expect.stringMatching(/^AtClaimLimit/)]]);
      await world.call('DELETE', '/api/v1/namespaces/default/pods/d');
      for (const name of ['b', 'c']) await world.finishPod(name);
      await medic.sweepFor(4);
      expect([group.desired, (await nodesLabelled(world, 'train.default')).length]).toEqual([2, 2]);
      await world.finishPod('a');
      await medic.sweepUntil('it is at zero', () => group.desired === 0, 6);
    },
  );

  scenario('starts whole or not at all, and keeps its place', setting(claimable()), async (stage) => {
    const { world, medic, group } = stage;
    for (const [name, count] of [
      ['a', 3],
      ['b', 3],
      ['c', 1],
    ] as const) {
      await addClaim(world, name, { count, start: 'Now' });
      await world.advance(2000);
    }
    await untilNodes(stage, 'a.default', 3);
    await medic.sweepFor(2);
    expect([group.launched, await claimStatus(world, 'b'), await claimStatus(world, 'c')]).toMatchObject([
      3,
      { nodes: 0, reason: 'AtMaximum' },
      { reason: 'Queued' },
    ]);
    await world.call('DELETE', claimPath('a'));
    await untilNodes(stage, 'b.default', 3);
  });

  scenario(
    'that could launch only a part lets it idle away, and backs off',
    setting(claimable({}, { idleTimeout: '2m' }), { size: 1, launchError: 'no capacity' }),
    async ({ world, medic, group }) => {
      await addClaim(world, 'train', { count: 3, start: 'Now' });
      await medic.sweepUntil('the node has gone', () => group.instances.length === 0, 8);
      expect([published(world).includes('Claimed'), await claimStatus(world, 'train')]).toMatchObject([
        false,
        { reason: 'CannotLaunch', nodes: 0 },
      ]);
      group.launchError = undefined;
      await medic.sweepFor(3);
      expect(await nodesLabelled(world, 'train.default')).toEqual([]);
      await world.advance(10 * MINUTE);
      await untilNodes({ world, medic }, 'train.default', 3);
    },
  );

  scenario('gets the rest of its count after a crash', setting(claimable(), { size: 2 }), async (stage) => {
    const { world, medic } = stage;
    await medic.sweepFor(1);
    await addClaim(world, 'train', { count: 2 });
    await addClaimPod(world, 'a', 'train.default');
    const mend = world.wire.intercept(
      (call) => isWrite(call) && call.name === 'gpu-a-2',
      () => Promise.reject(new Lost('gone')),
      Infinity,
    );
    await medic.tendPools().catch(() => undefined);
    await world.until('a runs', () => nodeOf(world, 'a'));
    mend();
    await world.advance(11 * MINUTE);
    await untilNodes(stage, 'train.default', 2);
  });

  scenario(
    'picks among the groups by instance type',
    setting(
      { ...claimable(), prefer: ['gpu-a'] },
      { instanceType: 'g5.xlarge' },
      { name: 'gpu-b', instanceType: 'g6.xlarge' },
    ),
    async ({ world, medic, groups }) => {
      await addClaim(world, 'new', { start: 'Now', instanceTypes: ['p5.48xlarge', 'g6.xlarge', 'g5.xlarge'] });
      await addClaim(world, 'odd', { start: 'Now', instanceTypes: ['p5.48xlarge'] });
      await medic.sweepFor(1);
      expect([groups[0].desired, groups[1].desired]).toEqual([0, 1]);
      expect(await claimStatus(world, 'odd')).toMatchObject({
        state: 'Invalid',
        message: expect.stringContaining('g5.xlarge, g6.xlarge'),
      });
    },
  );

  scenario(
    "that is wrong is told why, and leaves another team's alone",
    setting(claimable({ maxPerClaim: 2, maxPerNamespace: 3 }, { max: 6 })),
    async (stage) => {
      const { world, medic, group } = stage;
      const wrong = {
        OverLimit: { count: 3 },
        UnknownPool: { pool: 'gup' },
        TagNotAllowed: { tags: { Name: 'x' } },
        LabelNotAllowed: { labels: { accelerator: 'mine' } },
        NameTooLong: {},
      };
      const nameFor = (reason) => reason.toLowerCase().padEnd(reason === 'NameTooLong' ? 56 : 0, 'x');
      await world.addNamespace('other');
      for (const [reason, spec] of Object.entries(wrong))
        await addClaim(world, nameFor(reason), { start: 'Now', ...spec });
      for (const name of ['first', 'second']) await addClaim(world, name, { count: 2, start: 'Now' });
      await addClaim(world, 'theirs', { count: 2, start: 'Now' }, 'other');
      await untilNodes(stage, 'theirs.other', 2);
      await medic.sweepFor(1);
      for (const reason of Object.keys(wrong))
        expect(await claimStatus(world, nameFor(reason))).toMatchObject({ state: 'Invalid', reason, nodes: 0 });
      expect([group.launched, await claimStatus(world, 'second')]).toMatchObject([
        4,
        { reason: 'AtClaimLimit', nodes: 0 },
      ]);

      const { claims } = (await stage.command('status -o json')).json;
      expect(claims).toContainEqual(
        expect.objectContaining({ namespace: 'other', name: 'theirs', state: 'Ready', nodes: 2 }),
      );
      const { findings } = (await stage.command('doctor -o json')).json;
      expect(findings.filter(({ check }) => check === 'Claims')).toHaveLength(5);
    },
  );

  scenario('is only for the pods of its namespace that select it', setting(claimable()), async (stage) => {
    const { world, medic } = stage;
    await world.addNamespace('other');
    await addClaim(world, 'train', { start: 'Now' });
    await untilNodes(stage, 'train.default', 1);
    await addClaimPod(world, 'thief', 'train.default', { namespace: 'other' });
    await addClaimPod(world, 'typo', 'trian.default');
    await addGpuPod(world, 'claimless');
    await medic.sweepFor(3);
    expect([await nodeOf(world, 'thief', 'other'), await nodeOf(world, 'claimless')]).toEqual([undefined, undefined]);
    const reasons = await Promise.all(
      ['thief', 'typo', 'claimless'].map(async (name) =>
        (await world.eventsOn(name)).map((event) => event.split(':')[0]),
      ),
    );
    expect(reasons).toEqual([['NamespaceNotAllowed'], ['NoClaim'], ['NoClaim']]);
  });

  scenario('can be deleted and made again with no pod stranded', setting(claimable()), async (stage) => {
    const { world, medic, group } = stage;
    await addClaim(world, 'train', { count: 2 });
    await addClaimPod(world, 'a', 'train.default');
    await runUntilPlaced(stage, 'a');
    await world.call('DELETE', claimPath('train'));
    await medic.sweepFor(1);
    expect(await nodesLabelled(world, 'train.default')).toEqual([await nodeOf(world, 'a')]);
    await addClaimPod(world, 'b', 'train.default');
    await medic.sweepFor(1);
    await addClaim(world, 'train', { count: 2 });
    await runUntilPlaced(stage, 'b');
    expect(group.launched).toBe(2);
  });

  scenario('trades a cordoned node for one that takes its pod', setting(claimable()), async (stage) => {
    const { world } = stage;
    await addClaim(world, 'train', { start: 'Now', tags: { owner: 'me' } });
    await untilNodes(stage, 'train.default', 1);
    await world.patchNode('gpu-a-1', { spec: { unschedulable: true } });
    await addClaimPod(world, 'a', 'train.default');
    await runUntilPlaced(stage, 'a');
    expect([await nodesLabelled(world, 'train.default'), world.instanceOf('gpu-a-1').tags.owner]).toEqual([
      ['gpu-a-2'],
      undefined,
    ]);
  });

  scenario(
    'gets its nodes though they cannot be tagged, and the tags later',
    setting(claimable(), { size: 1 }),
    async ({ world, medic }) => {
      await medic.sweepFor(1);
      await addClaim(world, 'train', { start: 'Now', tags: { owner: 'me' } });
      const mend = world.wire.intercept(
        'ec2:CreateTags',
        () => Promise.reject(new AwsError('UnauthorizedOperation', 'no tags by this role', 403)),
        Infinity,
      );
      for (const _ of [1, 2, 3]) await expect(medic.tendPools()).rejects.toThrow('no tags by this role');
      expect([(await claimStatus(world, 'train')).state, await standing(world)]).toEqual(['Ready', ['CallFailed']]);
      mend();
      await medic.tendPools();
      expect(world.instanceOf('gpu-a-1').tags.owner).toBe('me');
    },
  );

  for (const status of [404, 500]) {
    scenario(`keeps its nodes while the list of claims answers ${status}`, setting(claimable()), async (stage) => {
      const { world, medic } = stage;
      await addClaim(world, 'train', { start: 'Now' });
      await untilNodes(stage, 'train.default', 1);
      world.wire.intercept('list poolclaims', () => failure(status, 'Failure', 'no'), Infinity);
      await world.advance(20 * MINUTE);
      await medic.tendPools().catch(() => undefined);
      expect([await nodesLabelled(world, 'train.default'), await standing(world)]).toEqual([
        ['gpu-a-1'],
        ['ClaimsUnreadable'],
      ]);
    });
  }

  scenario('leaves nothing behind after uninstall', setting(claimable()), async (stage) => {
    const { world, medic } = stage;
    await addClaim(world, 'train', { start: 'Now', labels: { phase: 'train' }, tags: { owner: 'me' } });
    await untilNodes(stage, 'train.default', 1);
    await uninstall(medic.runtime('installer'), false);
    const { metadata, spec } = await world.node('gpu-a-1');
    expect(JSON.stringify([metadata.labels, spec.taints, world.instanceOf('gpu-a-1').tags])).not.toMatch(
      /train|owner|workload/,
    );
    await world.until('the definition has gone', async () => !(await world.call('GET', DEFINITION)));
    await world.until(
      'the namespace has gone',
      async () => !(await world.call('GET', '/api/v1/namespaces/node-medic')),
    );
  });
});
