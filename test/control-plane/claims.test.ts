// These need the real API server's validation and roles.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { DEVELOPER } from '../../sandbox/cluster/authenticator.js';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { aPod } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { eventually } from '../../sandbox/net.js';
import { findProgram } from '../../scripts/layers.mjs';
import { SECOND } from '../../shared/basics/time.js';
import { scenario } from '../scenarios/scenario.js';
import { folderWith, run } from '../support/cli.js';
import {
  aClaim,
  addClaim,
  addClaimPod,
  claimable,
  claimPath,
  claimStatus,
  nodesLabelled,
  onDemand,
  runUntilPlaced,
  setting,
} from '../support/pools.js';

describe('with kubectl and the right to edit one namespace', () => {
  function kubectlAs({ world, plane }, token) {
    const folder = folderWith({ config: kubeconfigFor(plane.server, { token }, 'ml') });
    const flags = ['--kubeconfig', join(folder, 'config'), '--cache-dir', folder];
    return (words, input?) =>
      world.timeline.standStill(
        run(findProgram('kubectl'), [...flags, ...words.split(' ')], { input: input && JSON.stringify(input) }),
      );
  }

  async function developer(stage) {
    await stage.world.addDeveloperNamespace('ml');
    const kubectl = kubectlAs(stage, DEVELOPER.token);
    await eventually('the role has been aggregated', async () => (await kubectl('get poolclaims')).code === 0);
    return kubectl;
  }
  const open = setting({ ...onDemand(), claims: {} });

  scenario('a team claims nodes, waits for them, runs a pod and sees them go', open, async (stage) => {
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

  scenario("a team that lacks the role edit gets claims by the docs' RoleBinding", open, async (stage) => {
    const { world } = stage;
    await world.addNamespace('ml');
    await world.call('DELETE', pathOf('rolebindings', 'ml', DEVELOPER.name));
    const kubectl = kubectlAs(stage, DEVELOPER.token);
    await eventually('it is forbidden', async () => /forbidden/.test((await kubectl('get poolclaims')).stderr));
    const [, text] = /```yaml rbac\s([^`]*)```/.exec(readFileSync('docs/claims.md', 'utf8'));
    const binding = parse(text);
    Object.assign(binding.subjects[0], { kind: 'User', name: DEVELOPER.name });
    await world.create('rolebindings', binding);
    await eventually('it is allowed', async () => (await kubectl('apply -f -', aClaim('train', {}, 'ml'))).code === 0);
    expect((await kubectl('get poolclaims')).stdout).toContain('train');
  });

  scenario('a wrong claim is refused at apply', open, async (stage) => {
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
      [{ labels: { [`${'a'.repeat(254)}/x`]: 'x' } }, 'valid label key'],
      [{ tags: { ['a'.repeat(129)]: 'x' } }, 'at most 128 characters'],
      [{ tags: { a: '<b>' } }, 'spec.tags.a'],
      [{ cuont: 2 }, 'unknown field'],
    ];
    for (const [spec, words] of refusals)
      expect((await kubectl('apply -f -', aClaim('bad', spec, 'ml'))).stderr).toContain(words);
    expect((await kubectl('apply -f -', aClaim('good', { idleTimeout: '1d', tags: { a: 'é 1' } }, 'ml'))).code).toBe(0);
  });
});

describe('on the real control plane, a claim', () => {
  scenario(
    'grows to its max, returns to zero, and then gets one machine for one pod',
    setting(claimable(), { managed: false }),
    async (stage) => {
      const { world, medic, group } = stage;
      await addClaim(world, 'train', { count: 1, max: 4, idleTimeout: '15s', tags: { 'cost-center': '42' } });
      const pods = ['a', 'b', 'c', 'd'];
      for (const name of pods) await addClaimPod(world, name, 'train.default');
      await runUntilPlaced(stage, ...pods);
      expect(group.instances.map(({ tags }) => tags['cost-center'])).toEqual(['42', '42', '42', '42']);
      for (const name of pods) await world.finishPod(name);
      for (let round = 0; round < 16 && group.instances.length > 0; round++) {
        await medic.sweep();
        await world.advance(15 * SECOND);
      }
      expect([group.desired, group.instances]).toEqual([0, []]);
      await addClaimPod(world, 'e', 'train.default');
      await runUntilPlaced(stage, 'e');
      expect([group.launched, group.instances.map(({ tags }) => tags['cost-center'])]).toEqual([5, ['42']]);
    },
  );

  /** Mostly right, so that many claims get past the API server and few are wrong in two ways. */
  const mostly = (right, ...wrong) =>
    fc.oneof(
      { weight: 9, arbitrary: fc.constantFrom(...right) },
      ...wrong.map((arbitrary) => ({ weight: 1, arbitrary })),
    );
  const anyText = fc.string({ unit: 'grapheme', maxLength: 70 });
  const nearLimit = (limit) => fc.integer({ min: limit - 1, max: limit + 2 }).map((length) => 'a'.repeat(length));
  const size = (...right) => mostly(right, fc.constantFrom(-1, 0, 3, 4, 1000, 1001, 1.5, '1'));
  const entries = (key, value) => fc.array(fc.tuple(key, value), { maxLength: 2 }).map(Object.fromEntries);
  const labelKey = mostly(
    ['phase', 'example.com/x', 'constructor'],
    nearLimit(253).map((prefix) => `${prefix}/x`),
    fc.oneof(nearLimit(63), anyText, fc.constantFrom('accelerator', 'kubernetes.io/os', 'gates.node-medic/x')),
  );
  const anyClaim = fc.record({
    name: mostly(['a', 'a.b', 'unclaimed'], nearLimit(53)),
    namespace: fc.constantFrom('default', 'other'),
    hasPod: fc.boolean(),
    spec: fc.record(
      {
        pool: mostly(['gpu'], anyText),
        start: mostly(['Now', 'Now', 'OnDemand'], anyText),
        count: size(1, 2),
        min: size(0, 1),
        max: size(2),
        idleTimeout: mostly(['0', '1ms', '30s', '1h'], fc.constantFrom('999999999d', '1h1s', '-1s', '1')),
        instanceTypes: mostly([[], ['g5.xlarge']], fc.constantFrom(['p5.48xlarge'], ['G5'])),
        labels: entries(labelKey, mostly(['x', ''], fc.oneof(nearLimit(63), anyText))),
        tags: entries(
          mostly(['owner', 'cost-center'], fc.oneof(nearLimit(128), anyText)),
          mostly(['é 1', ''], fc.oneof(nearLimit(256), anyText)),
        ),
      },
      { requiredKeys: ['pool', 'start'] },
    ),
  });
  const caps = { maxPerClaim: 2, maxPerNamespace: 3, maxIdleTimeout: '1h' };

  scenario(
    'is refused, or Invalid, or served within its caps, whatever it says',
    setting(claimable(caps, { max: 6 }), { size: 6, instanceType: 'g5.xlarge' }),
    async ({ world, medic, group }) => {
      await world.addNamespace('other');
      const seen = new Set();
      for (const [round, claims] of fc
        .sample(fc.array(anyClaim, { minLength: 10, maxLength: 10 }), { seed: 23, numRuns: 12 })
        .entries()) {
        const accepted = [];
        for (const [index, { name: stem, namespace, spec, hasPod }] of claims.entries()) {
          const name = `${stem}${index}`;
          const refusal = await addClaim(world, name, spec, namespace).then(() => undefined, String);
          if (refusal) {
            expect(refusal).toMatch(/: 4(00|22) /);
            seen.add('refused');
            continue;
          }
          const id = `${name}.${namespace}`;
          accepted.push({ name, namespace, id, spec, hasPod });
          if (hasPod && id.length <= 63) await addClaimPod(world, `p${round}-${index}`, id, { namespace });
        }
        // A sweep that fails throws.
        await medic.sweepFor(2);
        const held = { default: 0, other: 0 };
        for (const { name, namespace, id, spec, hasPod } of accepted) {
          const { state, reason } = await claimStatus(world, name, namespace);
          const { length } = await nodesLabelled(world, id);
          const about = JSON.stringify({ id, spec, state, reason, length });
          seen.add(state);
          held[namespace] += length;
          expect(reason, about).not.toBe('ClaimRejected');
          if (state === 'Pending') expect(reason, about).toMatch(/^(AtClaimLimit|AtMaximum|Queued|AwaitingNode)$/);
          // While a pod runs, the claim's other nodes may idle away.
          if (state === 'Ready') expect(length, about).toBeGreaterThanOrEqual(hasPod ? 1 : (spec.count ?? 1));
          expect(length, about).toBeLessThanOrEqual(
            state === 'Invalid' ? 0 : Math.min(caps.maxPerClaim, spec.max ?? spec.count ?? 1),
          );
          await world.call('DELETE', claimPath(name, namespace));
        }
        expect([Math.max(held.default, held.other) <= caps.maxPerNamespace, group.desired <= 6]).toEqual([true, true]);
        for (const namespace of Object.keys(held))
          await world.call('DELETE', `/api/v1/namespaces/${namespace}/pods`, { gracePeriodSeconds: 0 });
      }
      expect([...seen]).toEqual(expect.arrayContaining(['refused', 'Invalid', 'Ready', 'Pending']));
    },
  );
});
