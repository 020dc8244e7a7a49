// Every other test runs on the Node that runs the tests. These run each built bundle on the Lambdas' own.
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { Bundle, bundlePath, environmentFor, urlEvent } from '../../sandbox/bundles.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { sqsBatch } from '../../sandbox/deployment.js';
import { closeServer, listen, readBody } from '../../sandbox/net.js';
import { findProgram } from '../../scripts/layers.mjs';
import { scenario } from '../scenarios/scenario.js';
import { outputOf } from '../support/cli.js';
import { synth } from '../support/stack.js';

const NODE = findProgram('node');

/** Gives the result of one invocation, which must not fail. */
async function invoke({ world, awsUrl }, name, event?) {
  const webhook = { NODE_MEDIC_WEBHOOK_URL: 'https://127.0.0.1:9/', NODE_MEDIC_WEBHOOK_SECRET: 'secret' };
  const bundle = new Bundle(name, { ...environmentFor(world.config, awsUrl), ...webhook }, bundlePath(name), NODE);
  onTestFinished(() => bundle.stop());
  const { result, error } = await bundle.invoke(event);
  expect(error).toBeUndefined();
  return result;
}

const pools = [{ name: 'web', match: { name: 'web' }, labels: { tier: 'front' } }];
const pods = [{ name: 'all', add: { labels: { seen: 'true' } } }];

it('this Node is the runtime that the stack deploys', async () => {
  const [major] = (await outputOf(NODE, ['-p', 'process.versions.node'])).split('.');
  for (const { Runtime } of synth().all('Lambda::Function')) expect(Runtime).toBe(`nodejs${major}.x`);
});

scenario(
  'intake notes a report, and the reaper replaces the node and says so',
  { config: { removal: { quietPeriod: 0 }, notices: true }, realTime: true },
  async (stage) => {
    const batch = sqsBatch([JSON.stringify(stage.world.report('web-1'))]);
    expect(await invoke(stage, 'intake', batch)).toEqual({ batchItemFailures: [] });
    await invoke(stage, 'reaper');
    expect(stage.terminated()).toEqual(['web-1']);
    // The SNS client comes from a file that is loaded late.
    expect(JSON.stringify(stage.world.sns.published)).toContain('web-1');
  },
);

scenario('pools labels its nodes', { config: { pools }, realTime: true }, async (stage) => {
  await invoke(stage, 'pools');
  expect((await stage.world.node('web-1')).metadata.labels).toMatchObject({ tier: 'front' });
});

scenario('admission patches a pod', { config: { webhook: true, pods } }, async (stage) => {
  const request = {
    uid: 'one',
    operation: 'CREATE',
    namespace: 'default',
    object: { metadata: {}, spec: { containers: [] } },
  };
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
  const { body } = await invoke(stage, 'admission', urlEvent('/secret/rules/all', JSON.stringify(review)));
  expect(atob(JSON.parse(body).response.patch)).toContain('seen');
});

scenario('the installer installs, and answers CloudFormation', { config: { webhook: true, pods } }, async (stage) => {
  const answers = [];
  const server = createServer(async (request, response) => {
    answers.push(JSON.parse(await readBody(request)));
    response.end();
  });
  onTestFinished(() => closeServer(server));
  await invoke(stage, 'installer', { RequestType: 'Create', ResponseURL: `http://127.0.0.1:${await listen(server)}` });
  expect(answers).toMatchObject([{ Status: 'SUCCESS' }]);
  expect(await stage.world.call('GET', pathOf('mutatingwebhookconfigurations', undefined, 'node-medic'))).toBeDefined();
});
