import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { loseReply } from '../../sandbox/wire.js';
import { MINUTE } from '../../shared/basics/time.js';
import { addGuardedPod } from '../support/pods.js';
import { scenario } from './scenario.js';

const TERMINATE = 'autoscaling:TerminateInstanceInAutoScalingGroup';
const DRAIN = 'node-medic/bad=drain:NoSchedule';
const deny = () => Promise.reject(new AwsError('AccessDenied', 'refused', 403));

async function reapFor({ world, medic }, minutes) {
  for (let minute = 0; minute < minutes; minute++) {
    await medic.reap().catch(() => {});
    await world.advance(MINUTE);
  }
}

describe('a policy is known or unknown', () => {
  const careful = (removal) => ({ config: { pools: [{ name: 'careful', match: { tags: { team: 'db' } }, removal }] } });

  scenario("a node is held while its pool's tags cannot be read", careful({ maxMode: 'drain' }), async (stage) => {
    const { world, medic, group, terminated } = stage;
    group.nodegroup.tags = { team: 'db' };
    await addGuardedPod(world, 'db', 'web-1');
    await world.taint('web-1', 'node-medic/bad=force:NoSchedule');
    await medic.reap();
    world.wire.intercept('eks:DescribeNodegroup', deny);
    await expect(medic.reap()).rejects.toThrow('refused');
    expect([world.wire.callsTo('delete pods'), terminated()]).toEqual([[], []]);
    expect(await world.statusOf('web-1')).toMatch(/^ReadFailed: .*pool/);
  });

  scenario("a pool's own mark is not taken for cancelled meanwhile", careful({ taints: ['sick'] }), async (stage) => {
    const { world, medic, group } = stage;
    group.nodegroup.tags = { team: 'db' };
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1', 'sick:NoSchedule');
    await medic.reap();
    world.wire.intercept('eks:DescribeNodegroup', deny);
    await expect(medic.reap()).rejects.toThrow('refused');
    expect((await world.node('web-1')).spec.unschedulable).toBe(true);
  });

  scenario("a pool's settleTime holds after the last node has gone", careful({ settleTime: '1h' }), async (stage) => {
    const { world, medic, group, terminated } = stage;
    group.nodegroup.tags = { team: 'db' };
    await world.taint('web-1');
    await reapFor(stage, 6);
    await world.taint('web-2');
    await medic.reap();
    expect(terminated()).toEqual(['web-1']);
  });
});

describe('a failed step feeds the next plan', () => {
  const faults = {
    'refuses every patch': (world) =>
      world.wire.intercept(
        ({ who, action, name }) => who === 'reaper' && action === 'patch nodes' && name === 'web-1',
        () => failure(403, 'admission webhook denied the request'),
        999,
      ),
    'may not be terminated': (world) => {
      const { id } = world.instanceOf('web-1');
      return world.wire.intercept(({ input }) => input?.InstanceId === id, deny, 999);
    },
  };
  for (const [what, inject] of Object.entries(faults)) {
    for (const isBusy of [false, true]) {
      scenario(
        `${isBusy ? 'a busy' : 'an empty'} node that ${what} alarms, and lets the others go`,
        {},
        async (stage) => {
          const { world, medic, terminated } = stage;
          const nodes = ['web-1', 'web-2', 'web-3'];
          if (isBusy) for (const node of nodes) await world.addPod({ name: `on-${node}`, node });
          const heal = inject(world);
          for (const node of nodes) await world.taint(node, DRAIN);
          await reapFor(stage, 12);
          expect([terminated(), medic.metric('OverdueNodes')]).toEqual([['web-2', 'web-3'], 1]);
          heal();
          await medic.sweepFor(4);
          expect([terminated().length, medic.metric('OverdueNodes')]).toEqual([3, 0]);
        },
      );
    }
  }

  scenario('with every terminate call denied, a group is not drained node by node', {}, async (stage) => {
    const { world, disrupted } = stage;
    for (const node of ['web-1', 'web-2', 'web-3']) {
      await world.addPod({ name: `on-${node}`, node });
      await world.taint(node, DRAIN);
    }
    world.wire.intercept(TERMINATE, deny, 999);
    await reapFor(stage, 15);
    expect(disrupted()).toEqual(['on-web-1', 'on-web-2']);
  });

  scenario('uninstall leaves a node cordoned whose terminate call got no answer', {}, async (stage) => {
    const { world, medic, command } = stage;
    await world.taint('web-1');
    world.autoScaling.freezeDescribe(3 * MINUTE);
    world.wire.intercept(TERMINATE, loseReply);
    await expect(medic.reap()).rejects.toThrow('node web-1: socket hang up');
    expect((await command('uninstall')).code).toBe(0);
    expect((await world.node('web-1')).spec.unschedulable).toBe(true);
  });

  scenario("a failed pod list stops neither a drain's deadline nor its alarm", {}, async ({ world, medic }) => {
    await addGuardedPod(world, 'db', 'web-1');
    await world.taint('web-1', DRAIN);
    await medic.reap();
    await world.advance(16 * MINUTE);
    world.wire.intercept('list pods', () => failure(403, 'Forbidden'));
    await expect(medic.reap()).rejects.toThrow('pods answered 403');
    expect(medic.metric('OverdueNodes')).toBe(1);
    await medic.reap();
    expect(await world.statusOf('web-1')).toMatch(/^DrainTimeout/);
  });
});
