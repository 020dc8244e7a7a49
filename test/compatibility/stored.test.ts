import { describe, expect } from 'vitest';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { MINUTE } from '../../shared/basics/time.js';
import { listNodes } from '../../shared/kube/api.js';
import { removalAnnotation } from '../../shared/lifecycle/record.js';
import { controlsStore } from '../../shared/state/controls.js';
import { historyStore } from '../../shared/state/history.js';
import { ledgerStore } from '../../shared/state/ledger.js';
import { poolAnnotation, poolsStore } from '../../shared/state/pools.js';
import { reportsAnnotation } from '../../shared/state/reports.js';
import { addClaimPod, claimPath, nodesLabelled } from '../support/pools.js';
import { afterUpgrade, STORED } from './replay.js';

const goes = ({ world, medic }, name, minutes = 60) =>
  medic.sweepUntil(`${name} is gone`, async () => !(await world.node(name)), minutes);

const isAsNew = async (world, name) => {
  const { metadata, spec } = await world.node(name);
  return !spec.unschedulable && !spec.taints?.length && !metadata.annotations?.['node-medic/removal'];
};

const historyOf = async (medic) =>
  (await historyStore(medic.runtime('admin').kube).read()).entries.map(({ node, outcome }) => `${node} ${outcome}`);

const dropBudget = (world) => world.call('DELETE', pathOf('poddisruptionbudgets', 'default', 'db'));

async function waitsForItsJob(stage) {
  const { world, medic, terminated, disrupted } = stage;
  await medic.sweepFor(5);
  expect([terminated(), (await world.node('web-1')).spec.unschedulable]).toEqual([[], true]);
  await world.finishPod('job');
  await goes(stage, 'web-1');
  expect([terminated(), disrupted()]).toEqual([['web-1'], []]);
}

describe('what a release stored', () => {
  const STORES = { ledger: ledgerStore, pools: poolsStore, controls: controlsStore, history: historyStore };
  const contentOf = (text) => {
    const { version: _format, of: _machine, ...content } = JSON.parse(text);
    return content;
  };

  for (const phase of Object.keys(STORED['0.2']))
    afterUpgrade(phase as any, 'opens with every field', async ({ world, medic }) => {
      const { kube } = medic.runtime('admin');
      expect.hasAssertions();
      for (const { metadata, data } of await world.cluster.list('configmaps'))
        if (STORES[metadata.name])
          expect(await STORES[metadata.name](kube).read()).toMatchObject(contentOf(data['ledger.json']));
      for (const node of (await listNodes(kube)).items)
        for (const { key, read } of [removalAnnotation, reportsAnnotation, poolAnnotation])
          if (node.annotations[key]) expect(read(node)).toMatchObject(contentOf(node.annotations[key]));
    });
});

describe('a removal that a release began', () => {
  for (const phase of ['reported', 'markedForReport', 'waiting', 'alerted'] as const)
    afterUpgrade(phase, 'the node goes once its job has ended', waitsForItsJob);

  afterUpgrade('markedForReport', 'a recovery takes off its taint and cordon', async ({ world, medic }) => {
    await medic.deliver(world.report('web-1', {}, 'Node Healthy'));
    await medic.sweepUntil('the node is released', () => isAsNew(world, 'web-1'));
  });

  afterUpgrade('overdue', 'the deadline stays passed', async ({ world, medic }) => {
    await medic.reap();
    expect([await world.statusOf('web-1'), medic.metric('OverdueNodes')]).toEqual([
      expect.stringMatching(/^WaitTimeout/),
      1,
    ]);
  });

  afterUpgrade('dismissed', 'the report stays dismissed', async ({ world, medic }) => {
    await medic.sweepFor(3);
    expect(await isAsNew(world, 'web-1')).toBe(true);
  });

  afterUpgrade('heldByOutage', 'the reports stay held', async ({ world, medic, terminated }) => {
    await medic.sweepFor(15);
    expect([terminated(), await world.taintOn('web-1'), medic.metric('OutageHeldNodes')]).toEqual([[], undefined, 3]);
  });

  afterUpgrade('drainingWithQueue', 'the budget and the slot both hold, then both nodes go', async (stage) => {
    const { world, medic, terminated, disrupted } = stage;
    await medic.sweepFor(3);
    expect([terminated(), disrupted()]).toEqual([[], ['db']]);
    await dropBudget(world);
    await goes(stage, 'web-2');
    expect(terminated()).toEqual(['web-1', 'web-2']);
  });

  afterUpgrade('awaitingReplacement', 'the job stays until the one replacement is Ready', async (stage) => {
    const { world, group, disrupted } = stage;
    world.wire.intercept('create pods/eviction', async (_, perform) => {
      expect((await world.node('web-4')).status.conditions).toContainEqual(
        expect.objectContaining({ type: 'Ready', status: 'True' }),
      );
      return perform();
    });
    await goes(stage, 'web-1');
    expect([disrupted(), group.desired, await world.nodeNames()]).toEqual([['job'], 3, ['web-2', 'web-3', 'web-4']]);
  });

  afterUpgrade('awaitingReplacement', 'a cancelled surge leaves Standby', async ({ world, medic, disrupted }) => {
    await world.untaint('web-1');
    await medic.sweepUntil(
      'the node serves again',
      async () => world.instanceOf('web-1').state === 'InService' && (await isAsNew(world, 'web-1')),
    );
    expect(disrupted()).toEqual([]);
  });

  afterUpgrade('settling', "a killed run's lock runs out, and the node goes", async (stage) => {
    await goes(stage, 'web-1');
    expect([stage.terminations().length, stage.group.desired]).toEqual([1, 3]);
  });

  afterUpgrade('replyLost', 'the group is not shrunk twice', async (stage) => {
    await goes(stage, 'web-1');
    expect([stage.terminations().length, stage.group.desired]).toEqual([1, 2]);
  });

  afterUpgrade('requestLost', 'the node goes, with no second attempt to shrink', async (stage) => {
    await goes(stage, 'web-1');
    expect(stage.terminations().map((input) => input.ShouldDecrementDesiredCapacity)).toEqual([false]);
  });

  afterUpgrade('leavingWithQueue', 'its slot is held until the replacement joins', async (stage) => {
    await stage.medic.reap();
    expect(stage.terminated()).toEqual(['web-1']);
    await goes(stage, 'web-2');
    expect(stage.terminations()).toHaveLength(2);
  });

  afterUpgrade('spotWarned', 'its pods are evicted at once', async ({ medic, disrupted }) => {
    await medic.reap();
    expect(disrupted()).toEqual(['job']);
  });

  afterUpgrade('awaitingDrain', 'the hook is completed once the node is empty', async (stage) => {
    const { world, medic } = stage;
    await medic.sweepFor(7);
    expect(world.instanceOf('web-3').state).toBe('Terminating:Wait');
    await dropBudget(world);
    await goes(stage, 'web-3');
    expect(world.wire.callsTo('autoscaling:CompleteLifecycleAction')).toHaveLength(1);
  });

  for (const [phase, name] of [
    ['paused', 'web-1'],
    ['replacementsFailing', 'web-3'],
  ] as const)
    afterUpgrade(phase, 'the node is held until resume', async (stage) => {
      await stage.medic.reap();
      expect(await stage.world.statusOf(name)).toMatch(new RegExp(`^${phase}`, 'i'));
      await stage.medic.resume('web');
      await goes(stage, name);
    });

  afterUpgrade('rotating', 'the node goes once its job has ended, with no second replacement', async (stage) => {
    await waitsForItsJob(stage);
    expect([stage.group.desired, stage.group.launched]).toEqual([3, 4]);
  });

  afterUpgrade('releasing', 'the instance leaves Standby, and its job runs on', async (stage) => {
    const { world, medic, terminated, disrupted } = stage;
    await medic.sweepUntil(
      'the node serves again',
      async () => world.instanceOf('web-1').state === 'InService' && (await isAsNew(world, 'web-1')),
    );
    expect([terminated(), disrupted()]).toEqual([[], []]);
  });

  afterUpgrade('rebooting', 'the node returns to service after that one reboot', async (stage) => {
    const { world, medic, terminated } = stage;
    await medic.sweepUntil('the node serves again', () => isAsNew(world, 'web-1'), 10);
    expect((await world.node('web-1')).status.allocatable['nvidia.com/gpu']).toBe('1');
    expect([world.instanceOf('web-1').reboots.length, terminated()]).toEqual([1, []]);
    expect(await historyOf(medic)).toEqual(['web-1 rebooted']);
  });

  afterUpgrade('rebootedTwice', 'the reboots count towards maxPerDay', async (stage) => {
    await stage.medic.deliver(stage.world.report('web-1', { remedy: 'reboot' }));
    await goes(stage, 'web-1', 5);
    expect(stage.world.wire.callsTo('ec2:RebootInstances')).toHaveLength(2);
  });

  afterUpgrade('quarantined', 'the machine is kept for the last 10 of its 30 minutes', async (stage) => {
    const { world, medic, group } = stage;
    await medic.sweepFor(9);
    expect(world.instanceOf('web-1').state).toBe('Standby');
    await goes(stage, 'web-1', 5);
    expect([group.desired, group.launched]).toEqual([3, 4]);
    expect(await historyOf(medic)).toEqual(['web-1 quarantined', 'web-1 terminated']);
  });

  afterUpgrade('shieldedFromKarpenter', 'a cancellation takes off its shields', async ({ world, medic }) => {
    await world.untaint('kp-1');
    await medic.sweepUntil('the node is released', () => isAsNew(world, 'kp-1'));
    expect(Object.keys((await world.node('kp-1')).metadata.annotations ?? {}).join()).not.toContain('karpenter.sh');
  });

  afterUpgrade('shieldedFromKarpenter', 'the NodeClaim goes once the job has ended', async (stage) => {
    await stage.medic.sweepFor(3);
    expect(stage.terminated()).toEqual([]);
    await stage.world.finishPod('job');
    await goes(stage, 'kp-1');
    expect([stage.terminated(), stage.disrupted()]).toEqual([['kp-1'], []]);
  });
});

describe('the controls and the history that a release left', () => {
  for (const phase of ['muted', 'pausedForAWhile'] as const)
    afterUpgrade(phase, 'the node is spared for the last 10 of 20 minutes', async (stage) => {
      await stage.medic.sweepFor(9);
      expect(stage.terminated()).toEqual([]);
      await goes(stage, 'web-1', 5);
    });

  afterUpgrade('outageCalming', 'the guard lifts after the last 5 of 10 calm minutes', async (stage) => {
    await stage.medic.sweepFor(4);
    expect(await stage.world.statusOf('web-7')).toMatch(/^Outage/);
    await goes(stage, 'web-7', 5);
    expect(stage.terminated()).toEqual(['web-7']);
  });

  afterUpgrade('withHistory', 'its records stay, and are not published again', async (stage) => {
    const { world, medic } = stage;
    await world.taint('web-3');
    await goes(stage, 'web-3');
    expect(await historyOf(medic)).toEqual(['web-1 terminated', 'web-2 cancelled', 'web-3 terminated']);
    const published = world.bus.published.filter((event) => event['detail-type'] === 'Node History');
    expect(published.map(({ detail }) => detail.node)).toEqual(['web-3']);
  });
});

describe('a claim that a release served', () => {
  const stateOf = async (world) => (await world.call('GET', claimPath('train'))).status.state;
  const owners = ({ instances }) => instances.map(({ tags }) => tags.owner);

  afterUpgrade('claimStarting', 'it gets the two nodes that were asked for', async ({ world, medic, group }) => {
    await medic.sweepUntil('it is Ready', async () => (await stateOf(world)) === 'Ready', 10);
    expect([group.launched, owners(group)]).toEqual([2, ['me', 'me']]);
  });

  afterUpgrade('claimInUse', 'it keeps its nodes, and gives them up when it is deleted', async (stage) => {
    const { world, medic, group, disrupted } = stage;
    await medic.sweepFor(2);
    expect(await nodesLabelled(world, 'train.default')).toEqual(['batch-1', 'batch-2']);
    await world.finishPod('job');
    await world.call('DELETE', claimPath('train'));
    await medic.sweepUntil('its tags are gone', () => !owners(group).some(Boolean), 5);
    expect([await nodesLabelled(world, 'train.default'), group.instances.length, disrupted()]).toEqual([[], 2, []]);
    expect((await world.node('batch-1')).metadata.labels.phase).toBeUndefined();
  });

  afterUpgrade('claimSpent', 'start: Now does not fire again, but a pod starts it', async (stage) => {
    const { world, medic, group } = stage;
    await medic.sweepFor(3);
    expect([group.desired, await stateOf(world)]).toEqual([0, 'Idle']);
    await addClaimPod(world, 'next', 'train.default', { pool: undefined, requests: undefined });
    await medic.sweepUntil('it is Ready', async () => (await stateOf(world)) === 'Ready', 10);
  });
});

describe('a pool that a release tended', () => {
  const nodeOf = async (world, name) => (await world.pod(name)).spec.nodeName;
  const addJob = (world, name, team) => world.addPod({ name, pool: 'batch', labels: { team } });
  const runs = ({ world, medic }, name) => medic.sweepUntil(`${name} has a node`, () => nodeOf(world, name));

  afterUpgrade('poolShaped', 'what it applied can be taken back', async ({ world, medic, group }) => {
    await world.reconfigure({ pools: [{ name: 'batch', match: { name: 'batch' } }] });
    await medic.sweepUntil('the tag is gone', () => !group.tags.team && group.nodegroup.taints.length === 0);
    const { metadata, spec } = await world.node('batch-1');
    expect([spec.taints ?? [], metadata.labels.accelerator]).toEqual([[], undefined]);
  });

  afterUpgrade('poolGrowing', 'the waiting pod gets the one node that was asked for', async (stage) => {
    await runs(stage, 'job');
    expect(stage.group.launched).toBe(1);
  });

  afterUpgrade('poolClaimed', 'the node stays with its workload', async (stage) => {
    const { world, disrupted } = stage;
    await addJob(world, 'same', 'a');
    await addJob(world, 'other', 'b');
    await runs(stage, 'other');
    expect([await nodeOf(world, 'same'), await nodeOf(world, 'other'), disrupted()]).toEqual([
      'batch-1',
      'batch-2',
      [],
    ]);
  });

  afterUpgrade('poolUnclaimed', 'the node goes to the next workload', async (stage) => {
    await addJob(stage.world, 'next', 'b');
    await runs(stage, 'next');
    expect([await nodeOf(stage.world, 'next'), stage.group.launched]).toEqual(['batch-1', 1]);
  });

  afterUpgrade('poolEmpty', 'the 7 idle minutes count towards the timeout of 10', async (stage) => {
    const { world, medic, terminated } = stage;
    const start = world.clock.now();
    await medic.sweepUntil('the node is terminated', () => terminated().length > 0);
    expect(world.clock.now() - start).toBeGreaterThan(2 * MINUTE);
    expect(world.clock.now() - start).toBeLessThan(9 * MINUTE);
  });

  afterUpgrade('poolIdle', 'the idle node goes and the pool shrinks', async (stage) => {
    await goes(stage, 'batch-1');
    expect([stage.group.desired, stage.group.launched]).toEqual([0, 1]);
  });
});
