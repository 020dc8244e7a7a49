// A stack in moto, with a group and a cluster for it to look after. moto runs no function, so the tests do.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { unzipSync } from 'fflate';
import { expect, onTestFinished } from 'vitest';
import { Bundle } from '../../sandbox/bundles.js';
import { aNode } from '../../sandbox/cluster/objects.js';
import { sqsBatch } from '../../sandbox/deployment.js';
import { serve } from '../../sandbox/endpoints.js';
import { CLUSTER, REGION } from '../../sandbox/loopback.js';
import { eventually } from '../../sandbox/net.js';
import { World } from '../../sandbox/world.js';
import { cli, folderWith, outputOf, ROOT } from '../support/cli.js';
import { resourcesOf } from '../support/stack.js';

/** moto can run a custom resource only in Docker, so the installer is left out. */
export const QUICK = { cluster: CLUSTER, installer: false, removal: { quietPeriod: '1s' } };

export async function writeTemplate(config, out = folderWith()) {
  const files = { 'node-medic.yaml': { ...QUICK, ...config } };
  expect(await cli(['template', '--out', out], { files })).toMatchObject({ code: 0 });
  return out;
}

/** Does what the docs say to do with no CDK and no Terraform. */
export async function deployPlain(moto, config = {}) {
  const out = await writeTemplate(config);
  await moto.s3('PUT', 'code');
  for (const name of readdirSync(out)) await moto.s3('PUT', `code/${name}`, readFileSync(join(out, name)));
  const StackName = `node-medic-${CLUSTER}`;
  await moto.cloudFormation('CreateStack', {
    StackName,
    TemplateURL: `${moto.url}/code/template.json`,
    'Capabilities.member.1': 'CAPABILITY_IAM',
    'Parameters.member.1.ParameterKey': 'Bucket',
    'Parameters.member.1.ParameterValue': 'code',
  });
  const described = await moto.cloudFormation('DescribeStacks', { StackName });
  expect([described.includes('CREATE_COMPLETE'), moto.crashes()]).toEqual([true, []]);
  const unzip = (bytes) => Object.entries(unzipSync(bytes)).map(([name, content]) => [name, Buffer.from(content)]);
  return {
    template: JSON.parse(readFileSync(join(out, 'template.json'), 'utf8')),
    codeOf: (key) => folderWith(Object.fromEntries(unzip(readFileSync(join(out, key))))),
    output: (name) => new RegExp(`<OutputKey>${name}</OutputKey>\\s*<OutputValue>([^<]+)`).exec(described)[1],
  };
}

async function addGroup(moto) {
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

/** The nodes `bad` and `good`, and the stack's functions. `codeOf` gives the folder for a key in the bucket. */
export async function runStack(moto, { template, codeOf }) {
  const instanceIds = await addGroup(moto);
  const [bad, good] = await instanceIds();
  const world = new World({}, { realTime: true });
  const { awsUrl, close } = await serve(world);
  onTestFinished(close);
  for (const [name, instanceId] of Object.entries({ bad, good }))
    await world.create('nodes', aNode({ name, instanceId }));
  await world.start();

  // moto's DescribeCluster names a public host, so EKS is the stand-in's.
  const endpoints = { ...moto.env, AWS_ENDPOINT_URL_EKS: awsUrl, AWS_ENDPOINT_URL_AUTO_SCALING: moto.autoScalingUrl };
  function deployed(name, part) {
    const [{ Environment, Code }] = resourcesOf(template, 'Lambda::Function', part);
    const bundle = new Bundle(name, { ...Environment.Variables, ...endpoints }, `${codeOf(Code.S3Key)}/index.mjs`);
    onTestFinished(() => bundle.stop());
    return bundle;
  }
  const [intake, reaper] = [deployed('intake', 'Intake'), deployed('reaper', 'Reaper')];
  const QueueUrl = (await moto.sqs('ListQueues', {})).QueueUrls.find((url) => url.includes('IntakeQueue'));

  return {
    world,
    intake,
    QueueUrl,
    reportWithChecker: () =>
      outputOf(`${ROOT}/node_modules/.bin/tsx`, ['docs/examples/checker.ts'], {
        env: { ...moto.env, CLUSTER, NODE_NAME: 'bad', PROBE_FILE: `${folderWith()}/missing/probe` },
      }),
    /** Hands the queue's next message to intake, and gives whether intake took it. */
    async takeMessage() {
      const [{ Body, ReceiptHandle }] = await eventually(
        'the queue has a message',
        async () => (await moto.sqs('ReceiveMessage', { QueueUrl, WaitTimeSeconds: 1 })).Messages,
      );
      await moto.sqs('DeleteMessage', { QueueUrl, ReceiptHandle });
      return (await intake.invoke(sqsBatch([Body]))).result.batchItemFailures.length === 0;
    },
    /** Runs the reaper, and gives the first nodes whose instances have left the group. */
    async sweep() {
      expect((await reaper.invoke()).error).toBeUndefined();
      const left = await instanceIds();
      expect(left).toHaveLength(2);
      return Object.entries({ bad, good }).flatMap(([name, id]) => (left.includes(id) ? [] : name));
    },
  };
}
