import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { Bundle } from '../../sandbox/bundles.js';
import { aNode } from '../../sandbox/cluster/objects.js';
import { serve } from '../../sandbox/endpoints.js';
import { ACCOUNT, CLUSTER, REGION } from '../../sandbox/loopback.js';
import { sqsBatch } from '../../sandbox/medic.js';
import { World } from '../../sandbox/world.js';
import { findProgram } from '../../scripts/layers.mjs';
import { folderWith, outputOf, ROOT, run } from '../support/cli.js';
import { EVERYTHING, resourcesOf, synth } from '../support/stack.js';
import { startMoto } from './moto.js';

let moto;
beforeAll(async () => {
  moto = await startMoto();
});
afterAll(() => moto?.stop());

const motoEnv = () => ({ AWS_ENDPOINT_URL: moto.url, AWS_ENDPOINT_URL_S3: moto.url });
const cdk = (runner, folder, ...args) =>
  runner(
    `${ROOT}/node_modules/.bin/cdk`,
    [...args, '--no-notices', '-c', `cluster=${CLUSTER}`, '-c', `config=${folder}/config`, '-o', `${folder}/out`],
    { env: motoEnv() },
  );

async function addGroup() {
  const autoScaling = new AutoScaling({ endpoint: moto.url });
  await autoScaling.createLaunchConfiguration({
    LaunchConfigurationName: 'web',
    ImageId: 'ami-12c6146b',
    InstanceType: 'm5.large',
  });
  await autoScaling.createAutoScalingGroup({
    AutoScalingGroupName: 'web',
    LaunchConfigurationName: 'web',
    MinSize: 2,
    MaxSize: 2,
    AvailabilityZones: [`${REGION}a`],
    Tags: [{ Key: `kubernetes.io/cluster/${CLUSTER}`, Value: 'owned' }],
  });
  return async () =>
    (await autoScaling.describeAutoScalingGroups({})).AutoScalingGroups[0].Instances.map(
      ({ InstanceId }) => InstanceId,
    );
}

it("the deployed stack takes the example checker's event all the way to a replaced instance", async () => {
  // moto can run a custom resource only in Docker, so the installer is left out.
  const folder = folderWith({ config: { installer: false, removal: { quietPeriod: '1s' }, pods: EVERYTHING.pods } });
  await cdk(outputOf, folder, 'bootstrap', `aws://${ACCOUNT}/${REGION}`);
  await cdk(outputOf, folder, 'deploy', '--require-approval', 'never');
  expect(moto.crashes()).toEqual([]);

  const instanceIds = await addGroup();
  const [bad, good] = await instanceIds();
  const world = new World({}, { realTime: true });
  const { awsUrl, close } = await serve(world);
  onTestFinished(close);
  for (const [name, instanceId] of Object.entries({ bad, good }))
    await world.create('nodes', aNode({ name, instanceId }));
  await world.start();

  await outputOf(`${ROOT}/node_modules/.bin/tsx`, ['docs/examples/checker.ts'], {
    env: { ...motoEnv(), CLUSTER, NODE_NAME: 'bad', PROBE_FILE: `${folder}/missing/probe` },
  });
  const { QueueUrls } = await moto.sqs('ListQueues', {});
  const { Messages } = await moto.sqs('ReceiveMessage', {
    QueueUrl: QueueUrls.find((url) => url.includes('IntakeQueue')),
  });
  expect(JSON.parse(Messages[0].Body)).toMatchObject({ 'detail-type': 'Node Unhealthy', detail: { node: 'bad' } });

  const template = JSON.parse(readFileSync(`${folder}/out/node-medic-${CLUSTER}.template.json`, 'utf8'));
  function deployed(name, part) {
    const [{ Environment, Code }] = resourcesOf(template, 'Lambda::Function', part);
    // moto's DescribeCluster names a public host, so EKS is the stand-in's.
    const endpoints = {
      ...motoEnv(),
      AWS_ENDPOINT_URL_EKS: awsUrl,
      AWS_ENDPOINT_URL_AUTO_SCALING: moto.autoScalingUrl,
    };
    const asset = `${folder}/out/asset.${Code.S3Key.replace('.zip', '')}/index.mjs`;
    const bundle = new Bundle(name, { ...Environment.Variables, ...endpoints }, asset);
    onTestFinished(() => bundle.stop());
    return bundle;
  }
  expect(await deployed('intake', 'Intake').invoke(sqsBatch([Messages[0].Body]))).toMatchObject({
    result: { batchItemFailures: [] },
  });
  expect((await deployed('reaper', 'Reaper').invoke()).error).toBeUndefined();
  expect(await instanceIds()).toEqual([good, expect.not.stringMatching(bad)]);
});

it('a wrong configuration fails cdk synth with the file, the place and the cause', async () => {
  const { code, stderr } = await cdk(run, folderWith({ config: 'removal:\n  mod: drain\n' }), 'synth');
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/config:2:3: removal.mod: unknown key; did you mean "mode"\?/);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it('a key of the configuration is refused as context, not ignored', async () => {
  const { code, stderr } = await cdk(run, folderWith({ config: '' }), 'synth', '-c', 'dryRun=true');
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining('-c dryRun: set this in node-medic.yaml')]);
});

it('cfn-lint finds no error in the default stack or in one with everything', async () => {
  const cwd = folderWith({ 'default.json': synth().template, 'everything.json': synth(EVERYTHING).template });
  const [launcher, args] = [findProgram('cfn-lint'), ['--format', 'json', 'default.json', 'everything.json']];
  const launched = await run(launcher, args, { cwd });
  // The launcher in conda-forge's package names a module that cfn-lint no longer has.
  const { stdout } = launched.stderr.includes("No module named 'cfnlint.__main__'")
    ? await run(join(dirname(launcher), 'python'), ['-c', 'from cfnlint.runner import main; main()', ...args], { cwd })
    : launched;
  expect(JSON.parse(stdout).filter(({ Level }) => Level === 'Error')).toEqual([]);
});
