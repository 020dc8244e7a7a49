import { describe, expect, it } from 'vitest';
import { viewNode } from '../../shared/kube/node.js';
import { reportsAnnotation } from '../../shared/state/reports.js';
import { cli } from '../support/cli.js';

const KEY = 'node-medic/reports';
const nodeWith = (annotations = {}) => viewNode({ metadata: { uid: 'u', annotations } });
const report = { source: 's', signal: 'checker', time: 1, healthy: false, reason: 'r' } as const;

describe('stored reports', () => {
  it.each([
    [{ mode: 'drain', remedy: 'replace' }, 1],
    [{ remedy: 'reboot', healthy: true }, 1],
    [{ mode: 'rotate' }, 2],
    [{ remedy: 'reboot' }, 2],
    [{ remedy: 'quarantine' }, 2],
  ])('%j is kept in format %i', (fields: object, version) => {
    const annotations = reportsAnnotation.write(nodeWith(), { reports: [report, { ...report, ...fields }] });
    expect(JSON.parse(annotations[KEY]).version).toBe(version);
    expect(reportsAnnotation.read(nodeWith(annotations)).reports[1]).toMatchObject(fields);
  });

  it.each([
    ['starts Fri, 3 Jun 2022 05:01:10 GMT', Date.UTC(2022, 5, 3, 5, 1, 10)],
    ['starts soon', undefined],
    [undefined, undefined],
  ])("the first release's maintenance message %j gives its date", (message, startsAt) => {
    const text = JSON.stringify({ version: 1, of: 'u/', reports: [{ ...report, signal: 'maintenance', message }] });
    expect(reportsAnnotation.read(nodeWith({ [KEY]: text })).reports[0].startsAt).toBe(startsAt);
  });
});

describe('a remedy', () => {
  const explain = (event, health = {}) =>
    cli('explain - -o json', { input: JSON.stringify(event), files: { 'node-medic.yaml': { health } } });
  const fromChecker = (remedy) => ({ source: 'acme', 'detail-type': 'Node Unhealthy', detail: { node: 'a', remedy } });
  const metrics = [{ metricStat: { metric: { dimensions: { InstanceId: 'i-1' } } } }];
  const alarm = {
    source: 'aws.cloudwatch',
    'detail-type': 'CloudWatch Alarm State Change',
    detail: { alarmName: 'disk-1', state: { value: 'ALARM' }, configuration: { metrics } },
  };
  const alert = { alerts: [{ status: 'firing', labels: { alertname: 'Disk', node: 'a' } }] };

  it.each([
    ["a checker's event", fromChecker(' Reboot'), {}],
    ['an alarm rule', alarm, { alarms: [{ prefix: 'disk-', remedy: 'reboot' }] }],
    ['an alert rule', alert, { alerts: [{ name: 'Disk', remedy: 'reboot' }] }],
  ])('comes from %s', async (_, event, health) => {
    expect((await explain(event, health)).json.reports).toMatchObject([{ remedy: 'reboot' }]);
  });

  it('that is misspelt is refused, and not taken for replace', async () => {
    const { code, stderr } = await explain(fromChecker('rebot'));
    expect([code, stderr]).toEqual([2, expect.stringContaining('remedy: must be one of reboot, replace, quarantine')]);
  });
});
