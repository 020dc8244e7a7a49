import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { SNS } from '@aws-sdk/client-sns';
import { expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { eventually, freePort } from '../../sandbox/net.js';
import { findProgram } from '../../scripts/layers.mjs';
import { deployPlain, runStack } from '../aws/deployed.js';
import { startMoto } from '../aws/moto.js';
import { folderWith } from '../support/cli.js';
import { resourcesOf } from '../support/stack.js';

/** The docs' configuration, changed only in where it sends and how soon. Gives a function that posts an alert. */
async function startAlertmanager(receiver) {
  const config = parse(readFileSync('docs/examples/alertmanager.yml', 'utf8'));
  Object.assign(config.receivers.at(-1).sns_configs[0], receiver);
  config.route.routes[0].group_interval = '1s';
  const address = `127.0.0.1:${await freePort()}`;
  const args = ['--config.file=config', `--web.listen-address=${address}`, '--cluster.listen-address='];
  const child = spawn(findProgram('prometheus-alertmanager'), [...args, '--storage.path=data'], {
    cwd: folderWith({ config }),
    stdio: 'ignore',
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  await eventually('Alertmanager answers', async () => (await fetch(`http://${address}/-/ready`)).ok);
  return async (alert) => {
    const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify([alert]) };
    expect((await fetch(`http://${address}/api/v2/alerts`, request)).status).toBe(200);
  };
}

/** moto's CloudFormation skips a subscription, so this makes the one that the template describes. */
async function subscribe(moto, template, TopicArn, QueueUrl) {
  const [{ Protocol, RawMessageDelivery = false }] = resourcesOf(template, 'SNS::Subscription');
  const { QueueArn } = (await moto.sqs('GetQueueAttributes', { QueueUrl, AttributeNames: ['QueueArn'] })).Attributes;
  const Attributes = { RawMessageDelivery: String(RawMessageDelivery) };
  await new SNS({ endpoint: moto.url }).subscribe({ TopicArn, Protocol, Endpoint: QueueArn, Attributes });
}

it("the docs' receiver reports and withdraws through the deployed topic and queue, and prose names its cure", async () => {
  const moto = await startMoto();
  const stack = await deployPlain(moto, { health: { alerts: [{ name: 'NodeFilesystem*', mode: 'drain' }] } });
  const { world, intake, QueueUrl, takeMessage, sweep } = await runStack(moto, stack);
  const target = { api_url: moto.url, topic_arn: stack.output('AlertmanagerTopicArn') };
  await subscribe(moto, stack.template, target.topic_arn, QueueUrl);
  const send = await startAlertmanager(target);
  const reportsOn = async (name) =>
    JSON.parse((await world.node(name)).metadata.annotations['node-medic/reports']).reports;
  const alertOn = (node) => ({
    labels: { alertname: 'NodeFilesystemFull', node, mountpoint: 'C:\\"x"' },
    annotations: { summary: 'Disk "/scratch" \\ is <full>\n\u001b💾 é', description: '\u0007\u{e0001}' },
    startsAt: new Date().toISOString(),
  });

  const passing = alertOn('good');
  await send(passing);
  expect(await takeMessage()).toBe(true);
  expect(await reportsOn('good')).toMatchObject([{ healthy: false, message: 'Disk "/scratch" \\ is <full>  💾 é' }]);
  await send({ ...passing, endsAt: new Date().toISOString() });
  expect(await takeMessage()).toBe(true);
  expect(await reportsOn('good')).toMatchObject([{ healthy: true }]);

  await send(alertOn('bad'));
  expect(await takeMessage()).toBe(true);
  expect(await sweep()).toEqual(['bad']);

  const log = [];
  intake.onLog = (line) => log.push(line);
  const sendProse = await startAlertmanager({ ...target, message: undefined });
  await sendProse(alertOn('good'));
  expect(await takeMessage()).toBe(false);
  await eventually('the log names the cure', () => log.join().includes('docs/examples/alertmanager.yml'));
});
