// These need the real scheduler, or the real API server's validation and roles.
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { DEVELOPER } from '../../sandbox/cluster/authenticator.js';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { aPod } from '../../sandbox/cluster/objects.js';
import { eventually } from '../../sandbox/net.js';
import { findProgram } from '../../scripts/layers.mjs';
import { MINUTE } from '../../shared/basics/time.js';
import { scenario } from '../scenarios/scenario.js';
import { folderWith, run } from '../support/cli.js';
import { aClaim, nodeOf, nodesOf, onDemand, runUntilPlaced, setting, standing } from '../support/pools.js';

describe('the scheduler overrules the estimate', () => {
  scenario(
    'a pod that no node will take is told its words, and its nodes idle away',
    setting(onDemand(), { size: 1 }),
    async ({ world, medic, group }) => {
      const term = { labelSelector: { matchLabels: { app: 'absent' } }, topologyKey: 'kubernetes.io/hostname' };
      await world.addPod({
        name: 'lonely',
        pool: 'gpu',
        spec: { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } },
      });
      await medic.sweepFor(8);
      expect([group.launched, await standing(world)]).toEqual([2, ['Unschedulable']]);
      expect((await world.eventsOn('lonely')).at(-1)).toMatch(/^Unschedulable: .* The scheduler says: 0\/\d nodes/);
      await medic.sweepUntil('the pool is at zero', () => group.desired === 0, 12);
      expect(group.launched).toBe(2);
      await world.advance(15 * MINUTE);
      await medic.sweepFor(1);
      expect(group.desired).toBe(1);
    },
  );

  scenario('pods that must spread over zones get a node in each', setting(onDemand(), { size: 1 }), async (stage) => {
    const spread = {
      maxSkew: 1,
      minDomains: 2,
      topologyKey: 'topology.kubernetes.io/zone',
      whenUnsatisfiable: 'DoNotSchedule',
      labelSelector: { matchLabels: { app: 'x' } },
    };
    for (const name of ['a', 'b'])
      await stage.world.addPod({
        name,
        pool: 'gpu',
        labels: { app: 'x' },
        spec: { topologySpreadConstraints: [spread] },
      });
    await runUntilPlaced(stage, 'a', 'b');
    expect([new Set(await nodesOf(stage.world, ['a', 'b'])).size, stage.group.launched]).toEqual([2, 2]);
  });

  scenario("a sidecar's host port gets a second node", setting(onDemand(), { size: 1 }), async (stage) => {
    const initContainers = [
      { name: 'proxy', image: 'example', restartPolicy: 'Always', ports: [{ containerPort: 80, hostPort: 80 }] },
    ];
    for (const name of ['a', 'b']) await stage.world.addPod({ name, pool: 'gpu', spec: { initContainers } });
    await runUntilPlaced(stage, 'a', 'b');
    expect(stage.group.launched).toBe(2);
  });

  scenario('a volume in another zone gets a node there', setting(onDemand(), { size: 1 }), async (stage) => {
    await stage.world.addVolume('far', { zone: 'us-east-1b' });
    await stage.world.addPod({ name: 'a', pool: 'gpu', volume: 'far' });
    await runUntilPlaced(stage, 'a');
    expect(stage.world.instanceOf(await nodeOf(stage.world, 'a')).zone).toBe('us-east-1b');
  });

  scenario(
    'a pod whose dynamically allocated GPU is nowhere is told so',
    setting(onDemand(), { size: 1 }),
    async ({ world, medic }) => {
      const api = '/apis/resource.k8s.io/v1';
      await world.call('POST', `${api}/deviceclasses`, { metadata: { name: 'gpu' }, spec: {} });
      const devices = { requests: [{ name: 'gpu', exactly: { deviceClassName: 'gpu' } }] };
      await world.call('POST', `${api}/namespaces/default/resourceclaims`, {
        metadata: { name: 'gpu' },
        spec: { devices },
      });
      await world.addPod({
        name: 'a',
        pool: 'gpu',
        spec: { resourceClaims: [{ name: 'gpu', resourceClaimName: 'gpu' }] },
      });
      await medic.sweepFor(1);
      await world.advance(10 * MINUTE);
      await medic.sweepFor(3);
      expect((await world.eventsOn('a')).at(-1)).toMatch(/^Unschedulable: .*cannot allocate all claims/);
    },
  );
});

describe('with kubectl and the right to edit one namespace', () => {
  async function developer({ world, plane }) {
    await world.addDeveloperNamespace('ml');
    const folder = folderWith({ config: kubeconfigFor(plane.server, { token: DEVELOPER.token }, 'ml') });
    const flags = ['--kubeconfig', join(folder, 'config'), '--cache-dir', folder];
    const kubectl = (words, input?) =>
      world.timeline.standStill(
        run(findProgram('kubectl'), [...flags, ...words.split(' ')], { input: input && JSON.stringify(input) }),
      );
    await eventually('the role has been aggregated', async () => (await kubectl('get poolclaims')).code === 0);
    return kubectl;
  }
  const claimable = setting({ ...onDemand(), claims: {} });

  scenario('a team claims nodes, waits for them, runs a pod and sees them go', claimable, async (stage) => {
    const { world, medic, group } = stage;
    const kubectl = await developer(stage);
    await kubectl('apply -f -', aClaim('train', { count: 2, start: 'Now', idleTimeout: '5m' }, 'ml'));
    await medic.sweepFor(1);
    expect((await kubectl('get poolclaims')).stdout).toMatch(
      /POOL +NODES +STATE +REASON.*\ntrain +gpu +0 +Pending +AwaitingNode/,
    );
    await medic.sweepFor(3);
    expect((await kubectl('wait --for=condition=Ready poolclaim/train --timeout=5s')).code).toBe(0);
    await kubectl(
      'apply -f -',
      aPod({ name: 'job', namespace: 'ml', spec: { nodeSelector: { 'node-medic/claim': 'train.ml' } } }),
    );
    await runUntilPlaced(stage, 'ml/job');
    expect((await kubectl('get poolclaim train -o wide')).stdout).toContain('gpu-a-1, gpu-a-2');
    await world.finishPod('job', 'ml');
    await medic.sweepUntil('they have gone', () => group.desired === 0, 8);
    expect((await kubectl('get poolclaims')).stdout).toMatch(/train +gpu +0 +Idle/);
  });

  scenario('a wrong claim is refused at apply', claimable, async (stage) => {
    const kubectl = await developer(stage);
    const refusals: [object, string][] = [
      [{ count: 3, max: 2 }, 'count must not be above max'],
      [{ min: 2 }, 'min must not be above max'],
      [{ count: 0 }, 'spec.count'],
      [{ idleTimeout: '10' }, 'must be a duration with a unit'],
      [{ start: 'now' }, '"OnDemand", "Now"'],
      [{ labels: { 'node-medic/claim': 'x' } }, 'must not have a prefix'],
      [{ labels: { 'node-role.kubernetes.io/x': 'x' } }, 'must not have a prefix'],
      [{ labels: { 'a b': 'x' } }, 'valid label key'],
      [{ tags: { a: '<b>' } }, 'spec.tags.a'],
      [{ cuont: 2 }, 'unknown field'],
    ];
    for (const [spec, words] of refusals)
      expect((await kubectl('apply -f -', aClaim('bad', spec, 'ml'))).stderr).toContain(words);
    expect((await kubectl('apply -f -', aClaim('good', { idleTimeout: '1d', tags: { a: 'é 1' } }, 'ml'))).code).toBe(0);
  });
});
