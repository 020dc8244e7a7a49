import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { HOUR, MINUTE } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const withRules = (...conditions) => ({ config: { health: { conditions } } });
const example = (name) => ({ config: parse(readFileSync(`docs/examples/${name}.yaml`, 'utf8')) });
const GPU = 'AcceleratedHardwareReady';

/** A node whose drain a budget holds up, so that it can be watched. */
async function heldUp(world, node = 'web-1') {
  await world.addPod({ name: 'guarded', node, labels: { app: 'guarded' } });
  await world.addBudget('guarded', 'guarded', 1);
}

const modeOf = async (world, node = 'web-1') => (await world.taintOn(node))?.value;

describe('node conditions', () => {
  const notReady = { type: 'Ready', status: ['False', 'Unknown'], for: '5m', mode: 'drain' };

  scenario('a removal goes on when Ready goes from Unknown to False', withRules(notReady), async ({ world, medic }) => {
    await heldUp(world);
    await world.setCondition('web-1', 'Ready', 'Unknown');
    await medic.sweepFor(7);
    const taint = await world.taintOn('web-1');
    expect(taint).toMatchObject({ value: 'drain' });
    await world.setCondition('web-1', 'Ready', 'False');
    await medic.sweepFor(2);
    expect([await world.taintOn('web-1'), (await world.node('web-1')).spec.unschedulable]).toEqual([taint, true]);
  });

  scenario(
    'a rule that has fired stands through any new reason, and ends with the condition',
    withRules({ type: GPU, status: 'False', for: '1m', reasons: ['NvidiaXID*'], mode: 'drain' }),
    async ({ world, medic }) => {
      await heldUp(world);
      await world.setCondition('web-1', GPU, 'False', 'NvidiaXID79Error');
      await medic.sweepFor(3);
      await world.setCondition('web-1', GPU, 'False', 'DCGMError');
      await medic.sweepFor(3);
      expect(await modeOf(world)).toBe('drain');
      await world.setCondition('web-1', GPU, 'True');
      await medic.sweepFor(1);
      await world.setCondition('web-1', GPU, 'False', 'DCGMError');
      await medic.sweepFor(3);
      expect(await modeOf(world)).toBeUndefined();
    },
  );

  scenario(
    "another source's report does not make a new condition count early",
    withRules(notReady),
    async ({ world, medic }) => {
      await world.addPod({ name: 'job', node: 'web-1' });
      await medic.deliver(world.report('web-1'));
      await medic.sweepFor(1);
      await world.setCondition('web-1', 'Ready', 'False');
      await medic.sweepFor(1);
      await medic.deliver(world.report('web-1', {}, 'Node Healthy'));
      await medic.sweepFor(1);
      expect(await modeOf(world)).toBeUndefined();
    },
  );

  scenario(
    'a later rule can be harsher after a longer time',
    withRules(
      { type: GPU, status: 'False', for: '1m', mode: 'wait' },
      { type: GPU, status: 'False', for: '5m', mode: 'drain' },
    ),
    async ({ world, medic }) => {
      await heldUp(world);
      await world.setCondition('web-1', GPU, 'False');
      await medic.sweepFor(3);
      expect(await modeOf(world)).toBe('wait');
      await medic.sweepFor(4);
      expect(await modeOf(world)).toBe('drain');
    },
  );

  scenario(
    'a reason belongs to the first rule that lists it, and to no general rule',
    {
      ...withRules(
        { type: GPU, status: 'False', for: 0, mode: 'force', exceptReasons: ['DCGM*'] },
        { type: GPU, status: 'False', for: 0, mode: 'wait', reasons: ['NvidiaXID48Error'] },
        { type: GPU, status: 'False', for: 0, mode: 'drain', reasons: ['NvidiaXID*'] },
      ),
      groups: [{ name: 'web', size: 20 }],
    },
    async ({ world, medic }) => {
      const reasons = ['NvidiaXID48Error', 'NvidiaXID79Error', 'DCGMError', 'NeuronError'];
      for (const [index, reason] of reasons.entries())
        await world.setCondition(`web-${index + 1}`, GPU, 'False', reason);
      await medic.reap();
      const marks = world.bus.published.filter(({ detail }) => detail.reason === 'Reported');
      expect(Object.fromEntries(marks.map(({ detail }) => [detail.name, detail.mode]))).toEqual({
        'web-1': 'wait',
        'web-2': 'drain',
        'web-4': 'force',
      });
    },
  );

  scenario(
    'the ready rules keep a GPU node that has lost DCGM, and replace one that has lost its GPU',
    example('node-monitoring-agent'),
    async ({ world, medic, terminated }) => {
      await world.setCondition('web-1', GPU, 'False', 'DCGMError');
      await world.setCondition('web-2', GPU, 'False', 'NvidiaXID79Error');
      await world.advance(30 * MINUTE);
      await medic.sweepFor(5);
      expect([terminated(), await modeOf(world)]).toEqual([['web-2'], undefined]);
    },
  );

  scenario(
    'the ready GPU rules reboot, replace or keep a node by its error',
    { ...example('gpu-faults'), groups: [{ name: 'web', size: 20 }] },
    async ({ world, medic, terminated }) => {
      const reasons = ['NvidiaXID48Error', 'NvidiaXID79Error', 'DCGMError'];
      for (const [index, reason] of reasons.entries())
        await world.setCondition(`web-${index + 1}`, GPU, 'False', reason);
      const rebooted = () => world.wire.callsTo('ec2:RebootInstances').flatMap(({ input }) => input.InstanceIds);
      await world.advance(35 * MINUTE);
      await medic.sweepUntil('a node is rebooted', () => rebooted().length > 0);
      await world.setCondition('web-1', GPU, 'True');
      await medic.sweepFor(8);
      expect([rebooted(), terminated()]).toEqual([[world.instanceOf('web-1').id], ['web-2']]);
      expect([await modeOf(world, 'web-1'), await modeOf(world, 'web-3')]).toEqual([undefined, undefined]);
    },
  );

  for (const hours of [-2, 2])
    scenario(
      `wait out their for, though the node's clock is ${hours} hours off`,
      { config: { health: { conditions: [{ type: 'KernelDeadlock', status: ['True'], for: '10m' }] } } },
      async ({ world, medic, terminated }) => {
        await world.advance(5 * HOUR);
        await medic.sweepFor(1);
        world.skewClock('web-1', hours * HOUR);
        await world.setCondition('web-1', 'KernelDeadlock', 'True');
        await medic.sweepFor(10);
        expect(await world.taintOn('web-1')).toBeUndefined();
        await medic.sweepFor(2);
        expect(terminated()).toEqual(['web-1']);
      },
    );
});

describe('a rule with messages', () => {
  const rules = withRules(
    { type: GPU, status: 'False', for: 0, mode: 'wait', reasons: ['Nvidia*'], messages: ['*XID-4?*'] },
    { type: GPU, status: 'False', for: 0, mode: 'drain', messages: ['*XID-*'], exceptReasons: ['Known'] },
  );
  for (const [reason, message, mode] of [
    ['NvidiaError', 'detected XID-48', 'wait'],
    ['Other', 'detected XID-48', 'drain'],
    ['NvidiaError', 'one line\nand XID-79 in the next', 'drain'],
    ['Known', 'detected XID-79', undefined],
    ['NvidiaError', 'no connection', undefined],
  ]) {
    scenario(`asks for ${mode ?? 'nothing'} on ${reason}: ${JSON.stringify(message)}`, rules, async (stage) => {
      const { world, medic } = stage;
      await heldUp(world);
      await world.monitoringAgent.detect('web-1', { type: GPU, reason, message });
      await medic.reap();
      expect(await modeOf(world)).toBe(mode);
    });
  }
});

describe("the ready rules, once the agent has overwritten a fault's reason", () => {
  const xids =
    (...numbers) =>
    async (agent) => {
      for (const xid of numbers) await agent.detectXid('web-1', xid);
    };
  const finding = (type, reason) => (agent) => agent.detect('web-1', { type, reason });
  const cases: [string, string, (agent) => Promise<void>, string?][] = [
    ['gpu-faults', 'XID 79', xids(79), 'drain'],
    ['gpu-faults', 'XID 48', xids(48), 'drain-reboot'],
    ['gpu-faults', 'XID 79 and then 48', xids(79, 48), 'drain'],
    ['gpu-faults', 'XID 48 and then 79', xids(48, 79), 'drain'],
    ['gpu-faults', 'a failed health check', finding(GPU, 'DCGMHealthCode4'), 'wait'],
    ['gpu-faults', 'DCGMError', finding(GPU, 'DCGMError')],
    ['gpu-faults', 'DCGMHealthCode122', finding(GPU, 'DCGMHealthCode122')],
    ['node-monitoring-agent', 'XID 79', xids(79), 'drain'],
    ['node-monitoring-agent', 'a failed health check', finding(GPU, 'DCGMHealthCode4'), 'drain'],
    ['node-monitoring-agent', 'DCGMError', finding(GPU, 'DCGMError')],
    ['node-monitoring-agent', 'IPAMDNotReady', finding('NetworkingReady', 'IPAMDNotReady'), 'wait'],
    ['node-monitoring-agent', 'PodStuckTerminating', finding('ContainerRuntimeReady', 'PodStuckTerminating'), 'wait'],
    ['node-monitoring-agent', 'InterfaceNotUp', finding('NetworkingReady', 'InterfaceNotUp'), 'drain'],
  ];
  for (const [file, fault, detect, value] of cases) {
    scenario(`${file} asks for ${value ?? 'nothing'} after ${fault}`, example(file), async (stage) => {
      const { world, medic, disrupted } = stage;
      await heldUp(world);
      await detect(world.monitoringAgent);
      await world.advance(35 * MINUTE);
      await medic.reap();
      expect([await modeOf(world), disrupted()]).toEqual([value, value?.startsWith('drain') ? ['guarded'] : []]);
    });
  }

  scenario(
    'gpu-faults turns a reboot into a replacement when a worse XID follows',
    example('gpu-faults'),
    async (stage) => {
      const { world, medic } = stage;
      await heldUp(world);
      await world.monitoringAgent.detectXid('web-1', 48);
      await medic.sweepFor(7);
      expect(await modeOf(world)).toBe('drain-reboot');
      await world.monitoringAgent.detectXid('web-1', 79);
      await medic.sweepFor(1);
      expect(await modeOf(world)).toBe('drain');
    },
  );
});
