import { describe, expect } from 'vitest';
import { Medic } from '../../sandbox/medic.js';
import { first } from '../../sandbox/wire.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { anAnswer, gatesAsked, labelOf, setLabel } from '../support/gates.js';
import { mark, removal } from '../support/marks.js';
import { scenario } from './scenario.js';

const gates = [
  { name: 'kafka', at: 'beforeEmptying' },
  { name: 'logs', at: 'beforeRemedy' },
];
const setting = removal({ gates });

async function reachKafka({ world, medic }) {
  await world.addPod({ name: 'broker', node: 'web-1' });
  await world.taint('web-1', mark('drain'));
  await medic.reap();
}

const whyIgnored = (medic) => medic.logs.findLast(({ text }) => text === 'Answer ignored')?.ignored;

describe('an answer on the bus', () => {
  for (const [key, detail] of Object.entries({ instanceId: {}, node: { instanceId: undefined, node: 'web-1' } })) {
    scenario(`names its machine by ${key}, sets the label and wakes the reaper`, setting, async (stage) => {
      const { world, medic, disrupted } = stage;
      await reachKafka(stage);
      await medic.deliver(anAnswer(world, 'kafka', 'open', detail));
      expect([await labelOf(world, 'kafka'), world.bus.published.at(-1).detail]).toEqual([
        'open',
        { target: 'reaper' },
      ]);
      await medic.reap();
      expect(disrupted()).toEqual(['broker']);
    });
  }

  scenario("shows its message in the node's status, if it is failed", setting, async (stage) => {
    const { world, medic } = stage;
    await reachKafka(stage);
    await medic.deliver(anAnswer(world, 'kafka', 'failed', { message: '3 partitions lag' }));
    await medic.reap();
    expect(await world.statusOf('web-1')).toMatch(/^GateFailed: .*gate kafka has failed \(3 partitions lag\)/);
  });

  scenario('counts from the second of the question, and not before', setting, async (stage) => {
    const { world, medic } = stage;
    await world.advance(2 * SECOND - (world.clock.now() % SECOND));
    const early = anAnswer(world, 'kafka', 'open');
    await world.advance(1.5 * SECOND);
    const timely = anAnswer(world, 'kafka', 'open');
    await reachKafka(stage);
    await medic.deliver(early);
    expect([await labelOf(world, 'kafka'), whyIgnored(medic)]).toEqual([
      'waiting',
      expect.stringContaining('older than the question'),
    ]);
    await medic.deliver(timely);
    expect(await labelOf(world, 'kafka')).toBe('open');
  });

  scenario('is ignored before its gate is asked, and after the gate is passed', setting, async (stage) => {
    const { world, medic, writesDuring } = stage;
    await reachKafka(stage);
    expect(await writesDuring(() => medic.deliver(anAnswer(world, 'logs', 'open')))).toEqual([]);
    expect(whyIgnored(medic)).toBe('gate logs has not been asked about this node');
    await setLabel(world, 'kafka', 'open');
    await medic.sweepFor(1);
    expect(await writesDuring(() => medic.deliver(anAnswer(world, 'kafka', 'failed')))).toEqual([]);
    expect([whyIgnored(medic), medic.deadLetters]).toEqual(['the node has already passed gate kafka', []]);
  });

  const orders: [string, string, number, string][] = [
    ['failed', 'open', SECOND, 'open'],
    ['open', 'failed', SECOND, 'failed'],
    ['open', 'failed', 0, 'failed'],
  ];
  for (const [first, second, gap, winner] of orders) {
    for (const order of ['in order', 'in reverse']) {
      scenario(
        `is ${winner} for ${first} and, ${gap} ms later, ${second}, delivered ${order}`,
        setting,
        async (stage) => {
          const { world, medic } = stage;
          await reachKafka(stage);
          const events = [anAnswer(world, 'kafka', first)];
          await world.advance(gap);
          events.push(anAnswer(world, 'kafka', second));
          for (const event of order === 'in order' ? events : events.toReversed()) await medic.deliver(event);
          expect(await labelOf(world, 'kafka')).toBe(winner);
        },
      );
    }
  }

  scenario("that is repeated does not undo a person's label", setting, async (stage) => {
    const { world, medic, writesDuring } = stage;
    await reachKafka(stage);
    const event = anAnswer(world, 'kafka', 'failed');
    await medic.deliver(event);
    await medic.reap();
    await setLabel(world, 'kafka', 'open');
    expect(await writesDuring(() => medic.deliver(event))).toEqual([]);
    expect(whyIgnored(medic)).toBe('the node already has this answer or a later one');
  });

  scenario(
    "does not open the next removal's gate, though that is asked while intake writes",
    setting,
    async (stage) => {
      const { world, medic } = stage;
      await reachKafka(stage);
      const event = anAnswer(world, 'kafka', 'open');
      const record = JSON.parse((await world.node('web-1')).metadata.annotations['node-medic/removal']);
      await world.advance(MINUTE);
      record.gates[0].askedAt = world.clock.now();
      world.wire.intercept(
        'patch nodes',
        first(() =>
          world.patchNode('web-1', { metadata: { annotations: { 'node-medic/removal': JSON.stringify(record) } } }),
        ),
      );
      await medic.deliver(event);
      expect([await labelOf(world, 'kafka'), whyIgnored(medic)]).toEqual([
        'waiting',
        expect.stringContaining('older than the question'),
      ]);
    },
  );

  scenario('that is malformed becomes a dead letter, and holds up no other', setting, async (stage) => {
    const { world, medic } = stage;
    await reachKafka(stage);
    await medic.deliver(anAnswer(world, 'kafka', 'yes'), anAnswer(world, 'kafka', 'open'));
    expect([medic.deadLetters.length, await labelOf(world, 'kafka')]).toEqual([1, 'open']);
    expect(medic.logs.find(({ level }) => level === 'error').error).toContain('detail.state: must be open or failed');
  });
});

describe('a dry run', () => {
  const dry = { dryRun: true, removal: { gates } };

  scenario('says which gate it would ask, and sets no label', { config: dry }, async (stage) => {
    const { world, medic, writesDuring } = stage;
    await reachKafka(stage);
    expect(await writesDuring(() => medic.sweepFor(2))).toEqual([]);
    expect([gatesAsked(world), await labelOf(world, 'kafka')]).toEqual([['kafka'], undefined]);
    expect(world.bus.published.at(-1).detail).toMatchObject({ gate: 'kafka', dryRun: true });
  });

  scenario('records no answer', setting, async (stage) => {
    const { world, awsUrl } = stage;
    await reachKafka(stage);
    await world.reconfigure(dry);
    const medic = new Medic(world, awsUrl);
    await medic.deliver(anAnswer(world, 'kafka', 'open'));
    expect([await labelOf(world, 'kafka'), whyIgnored(medic)]).toEqual(['waiting', 'dry run']);
  });
});
