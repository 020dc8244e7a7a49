import { describe, expect } from 'vitest';
import { failure } from '../../sandbox/cluster/routes.js';
import { cli } from '../support/cli.js';
import { mark, removal } from '../support/marks.js';
import { onNode } from '../support/services.js';
import { scenario } from './scenario.js';

const moving = removal({ moveServices: true });
const ALWAYS = Number.POSITIVE_INFINITY;

const addEveryKind = (world) =>
  onNode(world, 'web-1', async () => {
    await world.addDeployment({ name: 'blog', replicas: 1 });
    await world.addDeployment({ name: 'shop', replicas: 4 });
    await world.addDeployment({ name: 'wiki', replicas: 1, controller: { strategy: { type: 'Recreate' } } });
    await world.addStatefulSet({ name: 'db', replicas: 1 });
    await world.addPod({ name: 'job', node: 'web-1' });
  });

const previewOf = ({ stderr }) => stderr.split('\n').filter((line) => line.startsWith('Will '));

async function planOn(world, kinds, config = moving.config, change = (items) => items) {
  const lists = kinds.map(async (kind) =>
    (await world.api.list(`${kind.toLowerCase()}s`)).map((item) => ({ ...item, kind })),
  );
  const input = JSON.stringify({ kind: 'List', items: change((await Promise.all(lists)).flat()) });
  const at = new Date(world.clock.now()).toISOString();
  return cli(`plan --from - --at ${at} -o json`, { input, files: { 'node-medic.yaml': config } });
}

describe('with moveServices', () => {
  scenario(
    'mark says what will move, be waited for and be down, from one list of each kind',
    moving,
    async ({ world, command }) => {
      await addEveryKind(world);
      expect(previewOf(await command('mark web-1 web-2 --mode rotate --yes'))).toEqual([
        'Will move: Deployment default/blog, Deployment default/shop.',
        'Will be waited for: default/job.',
        'Will be down for a moment: Deployment default/wiki (its strategy stops the old pod first), StatefulSet default/db (it is a StatefulSet).',
      ]);
      for (const kind of ['deployments', 'replicasets', 'statefulsets'])
        expect(world.wire.callsTo(`list ${kind}`)).toHaveLength(1);
    },
  );

  scenario('mark of one node says that drain takes every single replica down', moving, async ({ world, command }) => {
    await addEveryKind(world);
    expect(previewOf(await command('mark web-1 --mode drain'))).toEqual([
      'Will be evicted: Deployment default/shop, default/job.',
      expect.stringMatching(
        /^Will be down for a moment: Deployment default\/blog \(drain does not start its new pod first\), /,
      ),
    ]);
  });

  scenario('mark works without the right to read workloads', moving, async ({ world, command }) => {
    await onNode(world, 'web-1', () => world.addDeployment({ name: 'blog', replicas: 1 }));
    world.wire.intercept(
      ({ action }) => /(deployments|sets)$/.test(action),
      () => failure(403, 'forbidden'),
      ALWAYS,
    );
    const result = await command('mark web-1 web-2 --mode wait --yes');
    expect([result.code, previewOf(result)]).toEqual([
      0,
      [expect.stringMatching(/may be down for a moment .*default\/blog-/)],
    ]);
    world.wire.intercept('list pods', () => failure(403, 'forbidden'), ALWAYS);
    expect(await command('mark web-3')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('there is no preview'),
    });
    expect(await world.taintOn('web-3')).toBeDefined();
  });

  scenario('status names the workload that a slot waits for', moving, async ({ world, medic, command, terminated }) => {
    await onNode(world, 'web-1', () => world.addStatefulSet({ name: 'db', replicas: 1 }));
    world.breakPods({ failsWith: 'NeverReady' });
    await world.taint('web-1', mark('surge'));
    await medic.sweepUntil('the node goes', () => terminated().length > 0);
    await medic.sweepFor(3);
    expect((await command('status -o json')).json.groups[0].slots).toMatchObject([
      { awaitsWorkloads: ['StatefulSet default/db'] },
    ]);
    expect((await command('status')).stdout.replace(/\s+/g, ' ')).toContain('until StatefulSet default/db is back.');
  });

  scenario('history counts a restarted pod once', moving, async ({ world, medic, command, terminated }) => {
    await onNode(world, 'web-1', async () => {
      await world.addDeployment({ name: 'blog', replicas: 1 });
      await world.addDeployment({ name: 'shop', replicas: 2 });
    });
    world.wire.intercept('patch deployments', () => failure(409, 'changed'));
    await world.taint('web-1');
    await medic.sweepUntil('the node goes', () => terminated().length > 0);
    expect((await command('history -o json')).json.entries).toMatchObject([{ node: 'web-1', podsEvicted: 3 }]);
  });

  scenario(
    'uninstall leaves our annotation, since taking it off would restart the pods again',
    moving,
    async ({ world, medic, command }) => {
      await onNode(world, 'web-1', () => world.addDeployment({ name: 'blog', replicas: 1 }));
      world.breakPods({ failsWith: 'NeverReady' });
      await world.taint('web-1');
      await medic.sweepFor(2);
      const { spec } = await world.deployment('blog');
      expect(spec.template.metadata.annotations).toHaveProperty(['node-medic/moved-from']);
      expect((await command('uninstall')).code).toBe(0);
      expect([(await world.deployment('blog')).spec, (await world.node('web-1')).spec.unschedulable]).toEqual([
        spec,
        undefined,
      ]);
    },
  );

  scenario(
    'a dry run and its status say what would move, and change nothing',
    { config: { ...moving.config, dryRun: true } },
    async ({ world, medic, command, writesDuring }) => {
      await addEveryKind(world);
      await world.taint('web-1');
      expect(await writesDuring(() => medic.sweepFor(2))).toEqual([]);
      expect((await world.eventsOn('web-1')).join()).toContain('Moving 4 pods');
      expect((await command('status -o json')).json.nodes).toMatchObject([
        { reason: 'Draining', message: expect.stringContaining('Moving 4 pods') },
      ]);
    },
  );

  scenario('plan decides from the workloads in a dump, and says when they are missing', moving, async ({ world }) => {
    await onNode(world, 'web-1', () => world.addDeployment({ name: 'shop', replicas: 4 }));
    await world.taint('web-1');
    const everything = ['Node', 'Pod', 'Deployment', 'ReplicaSet', 'StatefulSet'];
    const says = (text) => ({ nodes: [{ message: expect.stringContaining(text) }] });
    const withReplicas = (replicas) => (items) =>
      items.map((item) => (item.kind === 'Deployment' ? { ...item, spec: { ...item.spec, replicas } } : item));
    expect(await planOn(world, everything)).toMatchObject({ stderr: '', json: says('Moving 1 pod') });
    expect(await planOn(world, everything, moving.config, withReplicas(5))).toMatchObject({
      json: says('Deployment default/shop has 4 of 5 pods Ready'),
    });
    expect(await planOn(world, everything, moving.config, withReplicas('4'))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('replicas'),
    });
    for (const kinds of [
      ['Node', 'Pod'],
      ['Node', 'Pod', 'ReplicaSet'],
    ])
      expect(await planOn(world, kinds)).toMatchObject({
        stderr: expect.stringContaining('deployments,replicasets,statefulsets'),
        json: says('is unknown (the dump lacks'),
      });
    expect(await planOn(world, ['Node', 'Pod'], { removal: {} })).toMatchObject({
      stderr: '',
      json: says('Waiting for 4 pods'),
    });
  });
});
