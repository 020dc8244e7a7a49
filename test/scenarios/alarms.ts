import { describe, expect, it, vi } from 'vitest';
import { failure } from '../../sandbox/cluster/routes.js';
import { alarmsOf } from '../../sandbox/programs/alarms.js';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import { metricEmitter } from '../../shared/run/lambda.js';
import { synth } from '../support/stack.js';
import { scenario } from './scenario.js';

const config = { removal: { waitTimeout: '2m' }, pools: [{ name: 'web', match: { name: 'web' }, labels: { a: 'b' } }] };
const setting = { config, groups: [{ name: 'web', size: 4 }] };

/** The data points that CloudWatch would take from what the real emitter prints. */
function dataPoints(values, at) {
  const write = vi.spyOn(process.stdout, 'write').mockImplementation(() => true);
  metricEmitter('sandbox')(values);
  const line = JSON.parse(String(write.mock.calls[0][0]));
  write.mockRestore();
  return line._aws.CloudWatchMetrics.flatMap(({ Namespace, Dimensions, Metrics }) =>
    Dimensions.flatMap((names) => {
      const dimensions = Object.fromEntries(names.map((name) => [name, line[name]]));
      return Metrics.map(({ Name }) => ({ id: metricId(Namespace, Name, dimensions), value: line[Name], at }));
    }),
  );
}

const metricId = (namespace, name, dimensions) => JSON.stringify([namespace, name, Object.entries(dimensions).sort()]);

function fires(alarm, points, now) {
  const dimensions = Object.fromEntries(alarm.Dimensions.map(({ Name, Value }) => [Name, Value]));
  const own = points.filter(({ id }) => id === metricId(alarm.Namespace, alarm.MetricName, dimensions));
  return Array.from({ length: alarm.EvaluationPeriods }).every((_, period) => {
    const values = own
      .filter(({ at }) => Math.floor((now - at) / 1000 / alarm.Period) === period)
      .map(({ value }) => value);
    if (values.length === 0) return alarm.TreatMissingData === 'breaching';
    const value = { Sum: values.reduce((a, b) => a + b), Maximum: Math.max(...values) }[alarm.Statistic];
    return { LessThanThreshold: value < alarm.Threshold, GreaterThanOrEqualToThreshold: value >= alarm.Threshold }[
      alarm.ComparisonOperator
    ];
  });
}

/** The alarms of the synthesized stack that would fire after eleven minutes in which `each` happens once a minute. */
async function firing({ world, medic }, each = () => medic.sweep()) {
  const { all } = synth(config);
  const [{ RedrivePolicy }] = all('SQS::Queue').filter((queue) => queue.RedrivePolicy);
  const QueueName = { 'Fn::GetAtt': [RedrivePolicy.deadLetterTargetArn['Fn::GetAtt'][0], 'QueueName'] };
  const points = [];
  for (let minute = 0; minute < 11; minute++) {
    await world.advance(MINUTE);
    await each();
    const at = world.clock.now();
    points.push(...medic.metrics.splice(0).flatMap((values) => dataPoints(values, at)));
    points.push({
      id: metricId('AWS/SQS', 'ApproximateNumberOfMessagesVisible', { QueueName }),
      value: medic.deadLetters.length,
      at,
    });
  }
  return all('CloudWatch::Alarm')
    .filter((alarm) => fires(alarm, points, world.clock.now()))
    .map(({ AlarmName }) => AlarmName.replace('node-medic-sandbox-', ''));
}

describe('alarms', () => {
  scenario(
    'the sandbox says once that one has started, and once that it has ended',
    setting,
    async ({ world, medic }) => {
      const alarms = alarmsOf(config);
      await world.addPod({ name: 'job', node: 'web-1' });
      await world.taint('web-1');
      await medic.sweepFor(5);
      await world.untaint('web-1');
      await medic.sweepFor(2);
      expect(medic.metrics.flatMap(alarms)).toEqual([
        expect.stringMatching(/^ALARM: node-medic-sandbox-Overdue: .*Next: node-medic status --cluster sandbox$/),
        'OK: node-medic-sandbox-Overdue',
      ]);
    },
  );

  it('each tells the topic when it fires and when it clears, and names the next command', () => {
    const { all } = synth(config);
    const topic = [{ Ref: all('SNS::Topic')[0].id }];
    const expected = {
      AlarmActions: topic,
      OKActions: topic,
      AlarmDescription: expect.stringMatching(/Next: .*node-medic \w+/),
    };
    expect(all('CloudWatch::Alarm')).toMatchObject(Array(7).fill(expected));
  });

  scenario('none fires while a node is replaced and one sweep fails', setting, async (context) => {
    const { world, medic, terminated } = context;
    await medic.deliver(world.report('web-1'));
    world.after(9 * MINUTE, () => world.wire.intercept('list nodes', () => failure(403, 'Forbidden'), 2));
    expect(await firing(context, () => Promise.allSettled([medic.tendPools(), medic.reap()]))).toEqual([]);
    expect(terminated()).toEqual(['web-1']);
  });

  scenario('NoSweep fires when the reaper does not run', setting, async (context) => {
    expect(await firing(context, context.medic.tendPools)).toEqual(['NoSweep']);
  });

  scenario('NoSweep and NoPoolSweep fire when every sweep fails', setting, async (context) => {
    const { world, medic } = context;
    world.wire.intercept('list nodes', () => failure(403, 'Forbidden'), 1000);
    expect(await firing(context, () => Promise.allSettled([medic.tendPools(), medic.reap()]))).toEqual([
      'NoSweep',
      'NoPoolSweep',
    ]);
  });

  scenario('a fresh pause fires none, and nor does an old one that has an end', setting, async (context) => {
    await context.kubeCommand('pause --for 1d');
    await context.world.advance(5 * HOUR);
    await context.kubeCommand('pause web');
    expect(await firing(context)).toEqual([]);
  });

  const causes = {
    DeadLetters: ({ medic }) => medic.deliver('not JSON'),
    Overdue: ({ world }) => world.addPod({ name: 'job', node: 'web-1' }).then(() => world.taint('web-1')),
    FaultyRecords: ({ world }) =>
      world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': '{' } } }),
    Paused: ({ world, medic }) => medic.pause('web').then(() => world.advance(4 * HOUR)),
    Outage: ({ world, medic }) => medic.deliver(...['web-1', 'web-2', 'web-3'].map((name) => world.report(name))),
  };
  for (const [alarm, cause] of Object.entries(causes)) {
    scenario(`${alarm} fires on its cause alone`, setting, async (context) => {
      await cause(context);
      expect(await firing(context)).toEqual([alarm]);
    });
  }
});
