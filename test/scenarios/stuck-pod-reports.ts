// What becomes of a report of stuck pods, and of the pods.
import { describe, expect } from 'vitest';
import { failure, ok, pathOf } from '../../sandbox/cluster/routes.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { EVICT } from '../support/faults.js';
import { mark, traces } from '../support/marks.js';
import { breakNode, finding, reportedNodes, STUCK, startPod, stuckPodReports } from '../support/stuck-pods.js';
import { scenario } from './scenario.js';

const bare = () => ({ owner: null });

/** Three pods hang on each of the first `count` nodes, and a like pod starts on web-10. */
async function breakNodes({ world, medic }, count) {
  for (let index = 1; index <= count; index++) {
    await startPod(world, `old-${index}`, `web-${index}`, { storageClass: null });
    world.breakPods({ failsWith: 'FailedMount', node: `web-${index}` });
    for (const name of STUCK) await startPod(world, `${name}-${index}`, `web-${index}`);
  }
  await startPod(world, 'fine', 'web-10');
  await medic.sweepFor(7);
}

const reasonsOf = async (world) =>
  (await Promise.all((await reportedNodes(world)).map(world.statusOf)))
    .map((text: string) => text.split(':')[0])
    .sort();

describe('a report of stuck pods', () => {
  scenario('is withdrawn when a stuck pod starts after all', finding(), async (stage) => {
    const { world, medic } = stage;
    const mend = await breakNode(stage, 'FailedMount', bare);
    await medic.sweepUntil('the node is marked', () => world.taintOn('web-1'), 6);
    mend();
    await medic.sweepFor(4);
    expect((await stuckPodReports(world))['web-1']).toMatchObject({
      healthy: true,
      message: 'default/a has started after all',
    });
    expect(await traces(world, 'web-1')).toEqual([]);
  });

  scenario(
    'is withdrawn when the successors fail elsewhere, and they blame no other node',
    finding(),
    async (stage) => {
      const { world, medic, disrupted } = stage;
      await breakNode(stage);
      world.breakPods({ failsWith: 'FailedMount', when: ({ metadata }) => STUCK.includes(metadata.labels.app) });
      await medic.sweepUntil('the pods are evicted', () => disrupted().length === 3, 8);
      for (const name of STUCK) await startPod(world, `${name}-next`, 'web-3', { controller: name });
      await startPod(world, 'fine-too', 'web-2');
      await medic.sweepFor(70);
      expect(await stuckPodReports(world)).toEqual({
        'web-1': expect.objectContaining({ healthy: true, message: 'default/a-next fails in the same way on web-3' }),
      });
      expect([await traces(world, 'web-1'), disrupted()]).toEqual([[], STUCK]);
    },
  );

  scenario('stands when the evidence has gone, and the successors run', finding(), async (stage) => {
    const { world, medic, disrupted } = stage;
    await breakNode(stage);
    await medic.sweepUntil('the pods are evicted', () => disrupted().length === 3, 8);
    for (const name of STUCK) await startPod(world, `${name}-next`, 'web-3', { controller: name });
    await medic.sweepFor(8);
    expect(await world.statusOf('web-1')).toMatch(/^PodsRunning/);
  });

  scenario('is dismissed by unmark, and only new stuck pods bring it back', finding(), async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await breakNode(stage, 'FailedMount', bare);
    await medic.sweepUntil('the node is marked', () => world.taintOn('web-1'), 6);
    expect((await kubeCommand('unmark web-1')).code).toBe(0);
    await medic.sweepFor(3);
    expect(await traces(world, 'web-1')).toEqual([]);
    for (const name of ['d', 'e', 'f']) await startPod(world, name, 'web-1');
    await startPod(world, 'fine-too', 'web-2');
    await medic.sweepUntil('the node is marked again', () => world.taintOn('web-1'), 6);
  });

  scenario('counts only once its mute has ended', finding(), async (stage) => {
    const { world, medic, kubeCommand, disrupted } = stage;
    expect((await kubeCommand('mute node-medic/stuck-pods --for 10m')).code).toBe(0);
    await breakNode(stage);
    await medic.sweepFor(7);
    expect([await reportedNodes(world), await traces(world, 'web-1'), disrupted()]).toEqual([['web-1'], [], []]);
    await medic.sweepFor(4);
    expect(disrupted()).toEqual(STUCK);
  });

  scenario('obeys the cap on taints', finding({}, 10), async (stage) => {
    await breakNodes(stage, 3);
    expect((await reasonsOf(stage.world)).filter((reason) => reason === 'TooManyMarks')).toHaveLength(1);
    expect(stage.disrupted(), 'also from the node that has no slot').toHaveLength(6);
  });

  scenario('is held by the outage guard when most of the group shows the fault', finding({}, 10), async (stage) => {
    await breakNodes(stage, 6);
    expect([await reasonsOf(stage.world), stage.disrupted()]).toEqual([Array(6).fill('Outage'), []]);
  });

  const rule = { pods: 2, for: '2m', mode: 'drain' };
  scenario("follows the rule's pods, for and mode", finding({ health: { stuckPods: rule } }), async (stage) => {
    await breakNode(stage, 'FailedMount', (name) => (name === 'c' ? { storageClass: null } : {}));
    await stage.medic.sweepFor(4);
    expect([stage.disrupted(), stage.terminated()]).toEqual([[...STUCK, 'old'], ['web-1']]);
  });

  scenario('is announced in a dry run, which changes nothing', finding({ dryRun: true }), async (stage) => {
    const { world, medic, writesDuring } = stage;
    await breakNode(stage);
    await world.advance(5 * MINUTE);
    expect(await writesDuring(() => medic.sweep())).toEqual([]);
    expect((await world.eventsOn('web-1')).join()).toContain('PodsCannotStart');
    expect((await medic.ledger()).stuckPods).toBeUndefined();
  });
});

describe('the search for stuck pods', () => {
  const listsDuring = async ({ world, medic }) => {
    const before = world.wire.calls.length;
    await medic.sweep();
    const actions = world.wire.calls.slice(before).map(({ action }) => action);
    return actions.filter((action) => /^list (pods|events|persistentvolumeclaims)$/.test(action));
  };

  scenario('costs one list of pods while no node is suspect', finding(), async (stage) => {
    await breakNode(stage, 'FailedMount', (name) => (name === 'c' ? { storageClass: null } : {}));
    await stage.world.advance(6 * MINUTE);
    expect(await listsDuring(stage)).toEqual(['list pods']);
  });

  scenario('blames no node on the word of a cache that is behind', finding(), async (stage) => {
    const { world, medic } = stage;
    await breakNode(stage);
    await world.advance(6 * MINUTE);
    const items = await world.api.list('pods');
    const pending = items.filter(({ status }) => status.phase === 'Pending');
    for (const pod of pending) await world.kubelet.removePod(pod);
    world.wire.intercept('list pods', () => ok({ metadata: {}, items: pending }));
    await medic.sweep();
    expect([pending.length, await world.statusOf('web-1')]).toEqual([3, undefined]);
  });

  scenario('reports nothing when a read fails, and stops no removal', finding(), async (stage) => {
    const { world, medic } = stage;
    await breakNode(stage);
    await world.advance(5 * MINUTE);
    world.wire.intercept('list persistentvolumeclaims', () => failure(403, 'Forbidden'));
    await world.taint('web-5');
    await expect(medic.sweep()).rejects.toThrow(/403|Forbidden/);
    expect([await reportedNodes(world), stage.terminated()]).toEqual([[], ['web-5']]);
  });
});

describe('on a marked node, a stuck pod', () => {
  /** One stuck pod is too few for a report. */
  async function markWithStuckPod({ world, medic }, options = {}, failsWith = 'FailedMount') {
    await startPod(world, 'old', 'web-1');
    const mend = world.breakPods({ failsWith, node: 'web-1' });
    await startPod(world, 'stuck', 'web-1', options);
    await world.taint('web-1', mark('wait'));
    await medic.sweepFor(4);
    return mend;
  }
  const evictedSoon = async ({ medic, disrupted }) => medic.sweepFor(3).then(disrupted);

  scenario('is evicted once it has started nothing for 5 minutes', finding(), async (stage) => {
    await markWithStuckPod(stage);
    expect([stage.disrupted(), await evictedSoon(stage)]).toEqual([[], ['stuck']]);
  });

  scenario('stays if it starts while its eviction is on the way', finding(), async (stage) => {
    const { world } = stage;
    const mend = await markWithStuckPod(stage);
    const start = () => {
      mend();
      return world.patch(`${pathOf('pods', 'default', 'stuck')}/status`, { status: { phase: 'Running' } });
    };
    world.wire.intercept(EVICT, first(start));
    await evictedSoon(stage);
    const pod = await world.pod('stuck');
    expect([pod?.status.phase, pod?.metadata.deletionTimestamp]).toEqual(['Running', undefined]);
  });

  scenario('is evicted at the next try if it changes while its eviction is on the way', finding(), async (stage) => {
    const { world } = stage;
    await markWithStuckPod(stage);
    const relabel = () => world.patch(pathOf('pods', 'default', 'stuck'), { metadata: { labels: { seen: 'yes' } } });
    world.wire.intercept(EVICT, first(relabel));
    await evictedSoon(stage);
    expect([world.wire.callsTo(EVICT).length, await world.pod('stuck')]).toEqual([2, undefined]);
  });

  scenario('is evicted once if a Spot warning comes meanwhile', { ...finding(), timed: true }, async (stage) => {
    const { world, medic } = stage;
    await markWithStuckPod(stage);
    const warn = async () => {
      await medic.deliver(world.spotWarning('web-1'));
      await world.clock.sleep(7 * SECOND);
    };
    world.wire.intercept(EVICT, first(warn));
    await evictedSoon(stage);
    const evicted = world.wire.callsTo(EVICT).map(({ name }) => name);
    expect(evicted.sort()).toEqual(['old', 'stuck']);
  });

  const STAYS = {
    'it has no controller': { owner: null },
    'it belongs to a DaemonSet': { owner: 'DaemonSet' },
    'it tolerates the cordon': { toleratesAll: true },
    'it is protected': { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  };
  for (const [why, options] of Object.entries(STAYS)) {
    scenario(`stays if ${why}`, finding(), async (stage) => {
      await markWithStuckPod(stage, options);
      expect(await evictedSoon(stage)).toEqual([]);
    });
  }

  scenario("stays if the failure is not the node's", finding(), async (stage) => {
    await markWithStuckPod(stage, {}, 'SecretNotFound');
    expect(await evictedSoon(stage)).toEqual([]);
  });

  scenario('stays with the key off', {}, async (stage) => {
    await markWithStuckPod(stage);
    expect(await evictedSoon(stage)).toEqual([]);
  });

  scenario('stays while another pod of its Job runs', finding(), async (stage) => {
    await startPod(stage.world, 'sibling', 'web-2', { controller: 'train' });
    await markWithStuckPod(stage, { controller: 'train' });
    expect(await evictedSoon(stage)).toEqual([]);
    await stage.world.finishPod('sibling');
    expect(await evictedSoon(stage)).toEqual(['stuck']);
  });

  scenario('is tried once a sweep while a policy refuses, and the status says so', finding(), async (stage) => {
    const { world, medic, writesDuring } = stage;
    const allow = await world.denyEvictions('keep-pods', { pods: 'stuck', message: 'ask the platform team' });
    await markWithStuckPod(stage);
    await medic.sweepFor(3);
    expect(await writesDuring(() => medic.sweep())).toEqual(['create pods/eviction']);
    expect(await world.statusOf('web-1')).toMatch(
      /^PodsRunning: .*Cannot evict the stuck default\/stuck .*ask the platform team/,
    );
    await allow();
    await medic.sweepFor(2);
    expect([await world.pod('stuck'), await world.statusOf('web-1')]).toEqual([
      undefined,
      expect.not.stringContaining('Cannot evict'),
    ]);
  });

  for (const [app, evicted] of [
    ['old', []],
    ['kafka', ['stuck']],
  ] as const) {
    const gates = [{ name: 'owner', at: 'beforeEmptying', podSelector: { matchLabels: { app } } }];
    const title =
      app === 'old'
        ? 'stays while a gate stands before the emptying'
        : 'is not held by a gate that selects no pod of its node';
    scenario(title, finding({ removal: { gates } }), async (stage) => {
      await markWithStuckPod(stage);
      expect(await evictedSoon(stage)).toEqual(evicted);
    });
  }

  scenario('stays during a pause', finding(), async (stage) => {
    await markWithStuckPod(stage);
    await stage.medic.pause();
    expect(await evictedSoon(stage)).toEqual([]);
    await stage.medic.resume();
    expect(await evictedSoon(stage)).toEqual(['stuck']);
  });
});
