import { describe, expect, it } from 'vitest';
import { installerHandler } from '../../functions/installer/handler.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { lambdaContext } from '../../sandbox/medic.js';
import { WAKE } from '../../shared/names/events.js';
import { cli } from '../support/cli.js';
import { removal } from '../support/marks.js';
import { isReal, scenario } from './scenario.js';

const KINDS = ['validatingadmissionpolicies', 'validatingadmissionpolicybindings'];
const [POLICY, BINDING] = KINDS.map((kind) => pathOf(kind, undefined, 'node-medic-restarts'));
const moving = removal({ moveServices: true });

function reinstall(medic) {
  const handler = installerHandler({ ...medic.runtime('installer'), webhook: () => ({ url: '' }) });
  return handler({ 'detail-type': WAKE }, lambdaContext('installer'));
}

/** The writes to the policy, its binding and the reaper's ClusterRole since the call with this number. */
const writesSince = (world, start) =>
  world.wire.calls
    .slice(start)
    .filter(
      ({ name, action }) =>
        name === 'node-medic-restarts' || (name === 'node-medic:reaper' && /clusterroles$/.test(action)),
    )
    .map(({ action }) => action)
    .filter((action) => !action.startsWith('get'));

describe('the policy that limits restarts', () => {
  it('is in the manifests only beside the right that it limits', async () => {
    const printed = async (config) =>
      (await cli('manifests -o json', { files: { 'node-medic.yaml': config } })).json.items;
    const summary = (items) => ({
      policies: items.filter(({ kind }) => kind.startsWith('Validating')).length,
      verbs: items.flatMap(({ rules = [] }) =>
        rules.flatMap(({ resources, verbs }) => (resources.includes('deployments') ? verbs.join() : [])),
      ),
    });
    const inOnePool = { pools: [{ name: 'web', match: { name: 'web' }, ...moving.config }] };
    expect(summary(await printed({}))).toEqual({ policies: 0, verbs: [] });
    expect(summary(await printed({ ...moving.config, dryRun: true }))).toEqual({
      policies: 0,
      verbs: ['get', 'get,list', 'get,list'],
    });
    expect(summary(await printed(inOnePool))).toEqual({ policies: 2, verbs: ['get,patch', 'get,list', 'get,list'] });
  });

  scenario('comes before the role, and goes after it when the key is turned off', moving, async ({ world, medic }) => {
    await reinstall(medic);
    expect(writesSince(world, 0)).toEqual([...KINDS.map((kind) => `update ${kind}`), 'patch clusterroles']);
    await world.reconfigure({});
    const start = world.wire.calls.length;
    await reinstall(medic);
    expect(writesSince(world, start)).toEqual(['patch clusterroles', ...KINDS.map((kind) => `delete ${kind}`)]);
    expect([await world.call('GET', POLICY), await world.call('GET', BINDING)]).toEqual([undefined, undefined]);
  });

  scenario('goes after the role in an uninstall', moving, async ({ world, command }) => {
    await command('uninstall');
    const [first, ...rest] = writesSince(world, 0);
    expect([first, rest.sort()]).toEqual(['delete clusterroles', KINDS.map((kind) => `delete ${kind}`)]);
    expect([await world.call('GET', POLICY), await world.call('GET', BINDING)]).toEqual([undefined, undefined]);
  });

  scenario(
    'is checked by doctor, and restored by repair',
    { config: { ...moving.config, installer: false } },
    async ({ world, command }) => {
      const findings = async () =>
        (await command('doctor -o json')).json.findings.filter(({ message }) => /Validating/.test(message));
      expect(await findings()).toEqual([]);
      await world.call('DELETE', POLICY);
      await world.patch(BINDING, { spec: { validationActions: ['Warn'] } });
      expect(await findings()).toMatchObject([
        { level: 'error', message: expect.stringMatching(/Policy node-medic-restarts is missing/) },
        { level: 'error', message: expect.stringMatching(/Binding node-medic-restarts is not what/) },
      ]);
      await command('repair');
      expect(await findings()).toEqual([]);
    },
  );

  // The embedded cluster has no CEL.
  if (isReal)
    scenario('lets the reaper change our annotation and nothing else', moving, async ({ world, medic }) => {
      await world.addDeployment({ name: 'bare', replicas: 1 });
      await world.addDeployment({ name: 'shop', replicas: 1, annotations: { team: 'shop' }, labels: { tier: 'web' } });
      const answerTo = (patch, name = 'shop') =>
        medic
          .runtime('reaper')
          .kube.patch(`${pathOf('deployments', 'default', name)}?dryRun=All`, patch)
          .then(
            () => 'allowed',
            ({ message }) => message,
          );
      const inTemplate = (template) => ({ spec: { template } });
      const ours = { 'node-medic/moved-from': 'a-uid' };
      await world.until(
        'the policy is in force',
        async () => (await answerTo({ spec: { replicas: 0 } })) !== 'allowed',
      );

      const others = [
        { spec: { replicas: 0 } },
        { spec: { paused: true } },
        { spec: { strategy: { type: 'Recreate', rollingUpdate: null } } },
        { metadata: { labels: { a: 'b' } } },
        { metadata: { annotations: ours } },
        { metadata: { finalizers: ['example.com/keep'] } },
        { metadata: { ownerReferences: [{ apiVersion: 'v1', kind: 'Pod', name: 'gone', uid: 'gone' }] } },
        inTemplate({ spec: { containers: [{ name: 'main', image: 'other' }] } }),
        inTemplate({ spec: { serviceAccountName: 'other' }, metadata: { annotations: ours } }),
        inTemplate({ metadata: { labels: { a: 'b' } } }),
        inTemplate({ metadata: { annotations: { ...ours, a: 'b' } } }),
        inTemplate({ metadata: { annotations: { team: 'other' } } }),
        inTemplate({ metadata: { annotations: null } }),
      ];
      for (const patch of others)
        expect(await answerTo(patch), JSON.stringify(patch)).toContain('node-medic may change only');
      for (const name of ['bare', 'shop'])
        expect(await answerTo(inTemplate({ metadata: { annotations: ours } }), name)).toBe('allowed');

      await world.patch(pathOf('deployments', 'default', 'shop'), { spec: { replicas: 2 } });
      expect((await world.deployment('shop')).spec.replicas, 'others are not limited').toBe(2);
    });
});
