import { createServer } from 'node:http';
import { describe, expect, onTestFinished } from 'vitest';
import { installerHandler } from '../../functions/installer/handler.js';
import { Bundle, environmentFor } from '../../sandbox/bundles.js';
import { configFor } from '../../sandbox/clockwork.js';
import { failure, pathOf } from '../../sandbox/cluster/routes.js';
import { lambdaContext } from '../../sandbox/medic.js';
import { closeServer, listen, readBody } from '../../sandbox/net.js';
import { isWrite } from '../../sandbox/wire.js';
import { scenario } from './scenario.js';

const WEBHOOK = pathOf('mutatingwebhookconfigurations', undefined, 'node-medic');
const roleOf = (name) => pathOf('clusterroles', undefined, `node-medic:${name}`);
const pool = { name: 'gpu', match: { name: 'gpu' }, dedicated: true, exclusiveBy: 'team', onDemand: { max: 2 } };
const setting = {
  config: { health: { drainOnScaleIn: true }, removal: { maxInFlight: 3 }, pools: [pool], webhook: true },
  groups: [
    { name: 'web', size: 3, managed: false, joins: false },
    { name: 'gpu', size: 1 },
  ],
};

/** Calls the installer as CloudFormation does, and gives its answer. */
async function cloudFormation(medic, RequestType, { PhysicalResourceId = 'sandbox', config, bundle }: any = {}) {
  let answer;
  const server = createServer(async (request, response) => {
    answer = JSON.parse(await readBody(request));
    response.end();
  });
  onTestFinished(() => closeServer(server));
  const runtime = medic.runtime('installer');
  const handler: any = installerHandler({
    ...runtime,
    config: config ? configFor(config) : runtime.config,
    webhook: () => ({ url: 'https://127.0.0.1:9/secret' }),
  });
  const ResponseURL = `http://127.0.0.1:${await listen(server)}`;
  const event = { RequestType, PhysicalResourceId, ResponseURL };
  await (bundle ? bundle.invoke(event) : handler(event, lambdaContext('installer')));
  return answer;
}

/** A Standby instance, our cordon and taint, someone else's cordon, a hook, and claim and idle taints. */
async function holdEverything(world, medic) {
  for (const node of ['web-1', 'web-2', 'web-3']) await world.addPod({ name: `on-${node}`, node });
  await world.patchNode('web-3', { spec: { unschedulable: true } });
  await world.taint('web-1', 'node-medic/bad=surge:NoSchedule');
  await world.taint('web-3');
  await medic.deliver(world.report('web-2'));
  await medic.sweepFor(2);
  await world.taint('gpu-1', 'node-medic/idle:NoSchedule');
  await cloudFormation(medic, 'Create');
  expect(world.instanceOf('web-1').state).toBe('Standby');
}

async function expectReleased(world, [web, gpu]) {
  await world.advance(world.eks.updateTime);
  const left = (await world.cluster.list('nodes')).map(({ metadata, spec }) => [
    metadata.name,
    [
      spec.unschedulable && 'cordon',
      ...(spec.taints ?? []).map(({ key }) => key),
      ...Object.keys(metadata.annotations ?? {}),
    ].filter(Boolean),
  ]);
  expect(Object.fromEntries(left)).toEqual({
    'web-1': ['node-medic/bad'],
    'web-2': [],
    'web-3': ['cordon', 'node-medic/bad'],
    'gpu-1': ['node-medic/pool'],
  });
  expect([world.instanceOf('web-1').state, web.hooks]).toEqual(['InService', []]);
  expect(gpu.nodegroup.taints).toMatchObject([{ key: 'node-medic/pool' }]);
  expect([await world.call('GET', WEBHOOK), await world.call('GET', roleOf('reaper'))]).toEqual([undefined, undefined]);
  await world.until('the namespace is gone', async () => !(await world.call('GET', '/api/v1/namespaces/node-medic')));
}

describe('installing and leaving', () => {
  scenario('the built installer joins the URL and the secret', setting, async ({ world, medic, awsUrl }) => {
    const address = { NODE_MEDIC_WEBHOOK_URL: 'https://127.0.0.1:9/', NODE_MEDIC_WEBHOOK_SECRET: 'abc' };
    const bundle = new Bundle('installer', { ...environmentFor(world.config, awsUrl), ...address });
    onTestFinished(() => bundle.stop());
    expect(await cloudFormation(medic, 'Create', { bundle })).toMatchObject({ Status: 'SUCCESS' });
    expect((await world.call('GET', WEBHOOK)).webhooks[0].clientConfig.url).toBe('https://127.0.0.1:9/abc/join');
  });

  scenario(
    'the installer waits for its access, and an update takes back what is off',
    setting,
    async ({ world, medic, group }) => {
      await medic.reap();
      world.wire.intercept('patch namespaces', () => failure(401, 'Unauthorized'), 3);
      expect(await cloudFormation(medic, 'Create')).toEqual({ Status: 'SUCCESS', PhysicalResourceId: 'sandbox' });
      expect((await world.call('GET', WEBHOOK)).webhooks[0].clientConfig.url).toBe('https://127.0.0.1:9/secret/join');
      expect(group.hooks).toHaveLength(1);

      expect(await cloudFormation(medic, 'Update', { config: {} })).toMatchObject({ Status: 'SUCCESS' });
      expect([await world.call('GET', WEBHOOK), await world.call('GET', roleOf('pools'))]).toEqual([
        undefined,
        undefined,
      ]);
      expect(group.hooks).toEqual([]);
    },
  );

  scenario(
    'a failed installation says why, without the secret, and can be rolled back',
    setting,
    async ({ world, medic }) => {
      const refusal = () => failure(422, 'Invalid value: "https://127.0.0.1:9/secret/join"');
      world.wire.intercept('patch mutatingwebhookconfigurations', refusal);
      const { Status, Reason, PhysicalResourceId } = await cloudFormation(medic, 'Create');
      expect([Status, Reason]).toEqual(['FAILED', expect.stringContaining('answered 422')]);
      expect(JSON.stringify([Reason, medic.logs])).not.toContain('secret');
      world.wire.everyCall = () => failure(401, 'Unauthorized');
      expect(await cloudFormation(medic, 'Delete', { PhysicalResourceId })).toMatchObject({ Status: 'SUCCESS' });
    },
  );

  scenario('deleting the stack releases what we hold, and only that', setting, async ({ world, medic, groups }) => {
    await holdEverything(world, medic);
    expect(await cloudFormation(medic, 'Delete')).toMatchObject({ Status: 'SUCCESS' });
    await expectReleased(world, groups);
  });

  scenario('deleting the stack works when the cluster is gone', setting, async ({ world, medic, group }) => {
    await medic.reap();
    world.eks.cluster = undefined;
    expect(await cloudFormation(medic, 'Delete')).toMatchObject({ Status: 'SUCCESS' });
    expect(group.hooks).toEqual([]);
  });

  scenario("a dry run's stack can be deleted though it may not release a group", setting, async (stage) => {
    const { world, medic, group } = stage;
    await medic.reap();
    await world.reconfigure({ ...setting.config, dryRun: true });
    expect(await cloudFormation(medic, 'Delete')).toMatchObject({ Status: 'SUCCESS' });
    expect([group.hooks.length, medic.logs.at(-1).text]).toEqual([1, expect.stringContaining('node-medic uninstall')]);
    // The test of least privilege must not take the refused call for one that a dry run needs.
    world.wire.calls = [];
  });

  scenario('uninstall previews, then releases the same', setting, async ({ world, medic, groups, command }) => {
    await holdEverything(world, medic);
    const before = world.wire.calls.length;
    const { changes } = (await command('uninstall --dry-run -o json')).json;
    expect(world.wire.calls.slice(before).filter(isWrite)).toEqual([]);
    expect((await command('uninstall -o json')).json).toEqual({ dryRun: false, changes });
    await expectReleased(world, groups);
    expect((await command('uninstall')).stdout).toBe('There is nothing to release in cluster sandbox.\n');
  });
});
