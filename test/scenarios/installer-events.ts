import { describe, expect } from 'vitest';
import { installerHandler } from '../../functions/installer/handler.js';
import { intakeHandler } from '../../functions/intake/handler.js';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { lambdaContext } from '../../sandbox/medic.js';
import { synth } from '../support/stack.js';
import { scenario } from './scenario.js';

const OBJECTS = [
  pathOf('mutatingwebhookconfigurations', undefined, 'node-medic'),
  pathOf('clusterroles', undefined, 'node-medic:reaper'),
];
const WAKE = { source: 'node-medic', 'detail-type': 'Wake', detail: { target: 'installer' } };
const config = { webhook: true, pods: [{ name: 'all', add: { labels: { seen: 'true' } } }] };

const callInstaller = (medic, event) =>
  installerHandler({ ...medic.runtime('installer'), webhook: () => ({ url: 'https://127.0.0.1:9/secret' }) })(
    event,
    lambdaContext('installer'),
  );

describe('between deployments', () => {
  scenario('a wake makes the installer put back what was deleted', { config }, async ({ world, medic }) => {
    await callInstaller(medic, WAKE);
    for (const path of OBJECTS) await world.call('DELETE', path);
    await callInstaller(medic, WAKE);
    const [webhook, role] = await Promise.all(OBJECTS.map((path) => world.call('GET', path)));
    expect([webhook.webhooks[0].clientConfig.url, role.kind]).toEqual([
      expect.stringContaining('/secret/'),
      'ClusterRole',
    ]);
  });

  scenario("a wake that fails keeps the webhook's secret out of the log", { config }, async ({ world, medic }) => {
    world.wire.intercept('patch mutatingwebhookconfigurations', () =>
      failure(422, '"https://127.0.0.1:9/secret/join"'),
    );
    await expect(callInstaller(medic, WAKE)).rejects.toThrow(/answered 422(?!.*secret)/);
  });

  scenario('the daily calls that keep functions active do nothing', { config }, async ({ world, medic }) => {
    const { all } = synth({ network: { subnets: ['subnet-0abc1234'], securityGroups: ['sg-0abc1234'] } });
    const inputOf = (part) => JSON.parse(all('Events::Rule', `${part}KeepActive`)[0].Targets[0].Input);
    const before = world.wire.calls.length;
    await callInstaller(medic, inputOf('Installer'));
    await intakeHandler(medic.runtime('intake'))(inputOf('Intake'), lambdaContext('intake'));
    expect(world.wire.calls.slice(before)).toEqual([]);
  });
});
