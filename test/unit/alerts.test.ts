import { describe, expect, it } from 'vitest';
import { anAlert, fromSns } from '../support/alerts.js';
import { cli } from '../support/cli.js';

const alerts = [
  { name: 'NodeFilesystem*', mode: 'drain' },
  { name: 'Gpu*', nodeLabel: 'Hostname', remedy: 'reboot' },
  { name: 'Gpu*', nodeLabel: 'instance' },
];

const explain = (message, flags = ' -o json') =>
  cli(`explain -${flags}`, { input: JSON.stringify(message), files: { 'node-medic.yaml': { health: { alerts } } } });

describe("Alertmanager's JSON", () => {
  const mixed = {
    status: 'firing',
    alerts: [
      anAlert({ node: 'a' }, { annotations: { summary: 'Disk "/" is\nfull' } }),
      anAlert({ node: 'b' }, { status: 'resolved' }),
      anAlert({ alertname: 'GpuFell', instance: 'c.ec2.internal:9400' }),
      anAlert({ alertname: 'GpuFell', Hostname: 'i-0123456789abcdef0' }),
      anAlert({ alertname: 'Watchdog', node: 'd' }),
      anAlert({ pod: 'e' }),
      anAlert({ node: '../pods' }),
    ],
  };

  it('counts each alert by its own status and rule, and says why it ignores the others', async () => {
    const { reports, ignored } = (await explain(mixed)).json;
    expect(reports).toMatchObject([
      { node: 'a', healthy: false, mode: 'drain', reason: 'NodeFilesystemFull', message: 'Disk "/" is full' },
      { node: 'b', healthy: true },
      { node: 'c.ec2.internal', healthy: false, mode: 'wait' },
      { instanceId: 'i-0123456789abcdef0', remedy: 'reboot' },
    ]);
    expect(ignored).toMatch(/no rule .* "Watchdog".* has no label node .* neither a node's name nor an instance id/);
  });

  it("reads the same in SNS's envelope, and prints both the reports and what it ignored", async () => {
    expect((await explain(fromSns(mixed))).json).toEqual((await explain(mixed)).json);
    expect((await explain(mixed, '')).stdout).toMatch(/^a is unhealthy[\s\S]*Ignored: no rule/);
  });

  it.each([
    ['prose', 'Alerts Firing:\nLabels:\n - alertname = NodeFilesystemFull\n'],
    ['a message that was cut', JSON.stringify(mixed).slice(0, 200)],
  ])('names the cure for %s', async (_, text) => {
    expect(await explain(fromSns(text))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('alertmanager.yml'),
    });
  });

  it('names the cure for prose that was copied out of its envelope', async () => {
    const files = { 'node-medic.yaml': { health: { alerts } } };
    const { code, stderr } = await cli('explain -', { input: 'Alerts Firing:\nLabels:\n - node = a\n', files });
    expect([code, stderr]).toEqual([2, expect.stringContaining('alertmanager.yml')]);
  });

  it('reads nothing but alerts from the topic', async () => {
    const detail = { 'instance-id': 'i-0123456789abcdef0' };
    const warning = { source: 'aws.ec2', 'detail-type': 'EC2 Spot Instance Interruption Warning', detail };
    expect(await explain(fromSns(warning))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('has no list of alerts'),
    });
  });

  it('shows the good alerts of a message, and fails with the cause of a malformed one', async () => {
    const result = await explain({ alerts: [anAlert({ node: 'a' }), anAlert({ node: 'b' }, { status: 'pending' })] });
    expect(result).toMatchObject({
      code: 2,
      json: { reports: [{ node: 'a' }] },
      stderr: expect.stringContaining('alerts[1].status: must be firing or resolved'),
    });
  });
});
