import { describe, expect, it } from 'vitest';
import { configFor } from '../../sandbox/clockwork.js';
import { anEvent } from '../../sandbox/cluster/objects.js';
import { readEvent } from '../../shared/signals/read.js';
import { cli } from '../support/cli.js';

const ID = 'i-0123456789abcdef0';
const OTHER = 'i-0fedcba9876543210';
const arn = (id) => `arn:aws:ec2:us-east-1:123456789012:instance/${id}`;
const config = configFor({
  health: { rebalance: 'surge', alarms: [{ prefix: 'disk-', mode: 'drain' }], drainOnScaleIn: true },
  pools: [{ name: 'data', match: { name: 'data' }, removal: { gates: [{ name: 'kafka', at: 'beforeEmptying' }] } }],
});
const read = (event) => readEvent(event, config, 0, () => 'event');

const checker = (detail, type = 'Node Unhealthy') => anEvent('acme.check', type, detail, 0);
const answer = (detail) => checker({ node: 'web-1', gate: 'kafka', state: 'open', ...detail }, 'Node Gate');
const spot = (detail) => anEvent('aws.ec2', 'EC2 Spot Instance Interruption Warning', detail, 0);
const maintenance = (detail) =>
  anEvent('aws.health', 'AWS Health Event', { service: 'EC2', eventTypeCategory: 'scheduledChange', ...detail }, 0);
const onInstance = (InstanceId) => ({ metricStat: { metric: { dimensions: { InstanceId } } } });
const alarm = (value, metrics = [onInstance(ID)], alarmName = 'disk-full') =>
  anEvent(
    'aws.cloudwatch',
    'CloudWatch Alarm State Change',
    { alarmName, state: { value }, configuration: { metrics } },
    0,
  );
const hook = (detail) =>
  anEvent(
    'aws.autoscaling',
    'EC2 Instance-terminate Lifecycle Action',
    { EC2InstanceId: ID, LifecycleHookName: 'node-medic-drain', ...detail },
    0,
  );
const bad = (mode?) => ({ instanceId: ID, healthy: false, ...(mode && { mode }) });

describe('an event', () => {
  it.each([
    ['a node name', checker({ node: 'web-1' }), [{ node: 'web-1', healthy: false }]],
    ['an ARN and a mode in capitals', checker({ instanceId: arn(ID), mode: 'DRAIN' }), [bad('drain')]],
    ['a detail that is encoded twice', checker(JSON.stringify({ instanceId: ID })), [bad()]],
    ['nulls and extra keys', checker({ instanceId: ID, node: null, mode: null, extra: [] }), [bad()]],
    ['a withdrawal', checker({ instanceId: ID }, 'Node Healthy'), [{ healthy: true }]],
    ['a Spot warning', spot({ 'instance-id': ID }), [bad('drain')]],
    ['a Spot warning with only resources', { ...spot({}), resources: [arn(ID)] }, [bad('drain')]],
    [
      'a rebalance',
      anEvent('aws.ec2', 'EC2 Instance Rebalance Recommendation', { 'instance-id': ID }, 0),
      [bad('surge')],
    ],
    [
      'maintenance of several entities',
      maintenance({
        affectedEntities: [
          { entityValue: arn(ID) },
          { entityValue: 'h-1' },
          { entityValue: OTHER, status: 'RESOLVED' },
        ],
      }),
      [bad('wait'), { instanceId: OTHER, healthy: true }],
    ],
    ['closed maintenance', { ...maintenance({ statusCode: 'closed' }), resources: [ID] }, [{ healthy: true }]],
    ['an alarm on an expression', alarm('ALARM', [{ expression: 'm1' } as any, onInstance(ID)]), [bad('drain')]],
    ['an alarm that clears', alarm('OK'), [{ healthy: true }]],
    ['our hook', hook({}), [bad('drain')]],
  ])('is understood: %s', (_, event, reports) => {
    expect(read(event)).toMatchObject({ reports, ignored: null });
  });

  it.each([
    [{ ...spot({ 'instance-id': ID }), source: 'acme.forger' }, 'is not a health signal'],
    [answer({ gate: 'kafak' }), 'the configuration has no gate kafak; its gates are: kafka'],
    [maintenance({}), 'it names no EC2 instance'],
    [maintenance({ service: 'RDS' }), 'it concerns RDS'],
    [maintenance({ eventTypeCategory: 'issue' }), 'its category is issue'],
    [maintenance({ eventRegion: 'us-west-2', affectedEntities: [{ entityValue: ID }] }), 'a backup copy'],
    [alarm('INSUFFICIENT_DATA'), 'says nothing about the node'],
    [alarm('ALARM', []), 'no InstanceId dimension'],
    [alarm('ALARM', [onInstance(ID), onInstance(OTHER)]), 'several instances'],
    [alarm('ALARM', undefined, 'billing'), 'no prefix in health.alarms'],
    [hook({ LifecycleHookName: 'theirs' }), 'the hook theirs'],
    [hook({ Origin: 'WarmPool' }), 'warm pool'],
  ])('is ignored with a reason: case %#', (event, why) => {
    expect(read(event)).toEqual({ reports: [], ignored: expect.stringContaining(why) });
  });

  it.each([
    [checker({}), 'detail.instanceId: is missing; detail needs node or instanceId'],
    [checker({ node: '../secrets' }), 'detail.node: must be the name of a Kubernetes node'],
    [checker({ instanceId: ID, mode: 'nuke' }), 'detail.mode: must be one of wait, rotate, surge, drain, force'],
    [answer({ node: undefined }), 'detail.instanceId: is missing; detail needs node or instanceId'],
    [answer({ gate: undefined }), 'detail.gate: needs a value'],
    [answer({ gate: ' ' }), 'detail.gate: must be the name of a gate'],
    [answer({ gate: 'gates.node-medic/kafka' }), 'detail.gate: must be the name of a gate, such as kafka, without'],
    [answer({ state: 'waiting' }), 'detail.state: must be open or failed'],
    [answer({ state: true }), 'detail.state: must be text'],
    [checker('{'), 'detail: is text that is not JSON'],
    [{ ...checker({ instanceId: ID }), time: 'yesterday' }, 'time: must be a time'],
    [spot({}), 'detail.instance-id: must be an EC2 instance id'],
    [[], 'top level: must be a set of keys and values'],
  ])('is refused with its cause: case %#', (event, cause) => {
    expect(() => read(event)).toThrow(cause);
  });

  it("answers a gate in any letter case, and the answer's message stays one short line", () => {
    const event = answer({ instanceId: arn(ID), state: ' Failed', message: `a\u001b[2J\n${'x'.repeat(5000)}` });
    expect(read(event)).toMatchObject({
      reports: [],
      answer: { instanceId: ID, gate: 'kafka', state: 'failed', message: expect.stringMatching(/^a \[2J x{293}…$/) },
    });
  });

  it('cannot put control characters or a long text into a log or a terminal', () => {
    const [report] = read(checker({ node: 'web-1', reason: 'a\u001b[2J\nb', message: 'x'.repeat(5000) })).reports;
    expect([report.reason, report.message.length]).toEqual(['a [2J b', 300]);
  });
});

describe('explain', () => {
  it('caps the mode that a checker asks for', async () => {
    const { json } = await cli('explain e.json -o json', {
      files: { 'e.json': checker({ instanceId: ID, mode: 'force' }) },
    });
    expect(json).toMatchObject({ reports: [{ ...bad('drain'), reason: 'Unhealthy' }], ignored: null });
  });

  it('follows node-medic.yaml', async () => {
    const files = { 'e.json': spot({ 'instance-id': ID }), 'node-medic.yaml': 'health: {spotInterruption: ignore}' };
    expect((await cli('explain e.json', { files })).stdout).toBe('Ignored: health.spotInterruption is ignore\n');
  });

  it('exits 2 with the file, the place and the cause', async () => {
    expect(await cli('explain e.json', { files: { 'e.json': checker({ instanceId: 'web-1' }) } })).toMatchObject({
      code: 2,
      stdout: '',
      stderr: 'error: e.json:11:5: detail.instanceId: must be an EC2 instance id, such as i-0123456789abcdef0\n',
    });
  });
});
