// Provokes each alarm and each reason that offers a command, and pastes that command into a shell as it was printed.
import { describe, expect, it } from 'vitest';
import { splitOffers } from '../../../cli/offers.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { EVERYTHING, synth } from '../../support/stack.js';
import { decisionsMade, isReal, scenario } from '../scenario.js';
import { ALARM_CASES, ALARM_CONFIG } from './alarms.js';
import { CASES } from './reasons.js';
import { terminalFor } from './terminal.js';

const offersOf = (sentence: string): string[] => splitOffers(sentence).filter((_, index) => index % 2 === 1);

/** Starts a job elsewhere. Gives a check that it still runs, and that only the pods of `exceptOn` were touched. */
async function watchJobs({ world, disrupted }, exceptOn?) {
  await world.addPod({ name: 'bystander', node: (await world.nodeNames()).findLast((name) => name.startsWith('web')) });
  return async () => {
    const isMeant = (name) => exceptOn !== undefined && (name === `job-on-${exceptOn}` || name.startsWith('db'));
    expect(disrupted().filter((name) => !isMeant(name))).toEqual([]);
    expect((await world.pod('bystander')).status.phase).toBe('Running');
  };
}

describe('the command that a reason offers', () => {
  for (const { reason, offer, node = 'web-1', provoke, helped, endsItsPods, ...setting } of CASES) {
    if (offer.startsWith('kubectl') && !isReal) continue;
    scenario(`${reason}: ${offer} helps, and harms no job`, setting, async (stage) => {
      const { world, medic } = stage;
      const expectUnharmed = await watchJobs(stage, endsItsPods ? node : undefined);
      await provoke(stage);
      const sentence = () =>
        world.bus.published.findLast(({ detail }) => detail.name === node && detail.reason === reason)?.detail.message;
      for (let minute = 0; minute < 5 && !sentence(); minute++) {
        await Promise.allSettled([medic.sweep()]);
        await world.advance(MINUTE);
      }
      const command = offersOf(sentence() ?? '').find((each) => each.startsWith(offer));
      expect(command, sentence()).toBeDefined();
      await helped(stage, await terminalFor(stage).paste(command));
      await expectUnharmed();
    });
  }

  it('has such a case, whichever scenario it appeared in', () => {
    const known = CASES.map(({ reason, offer }) => `${reason}: ${offer}`);
    const untested = decisionsMade.flatMap(({ reason, message }) =>
      offersOf(message)
        .filter((command) => !known.some((start) => `${reason}: ${command}`.startsWith(start)))
        .map((command) => `${reason}: ${command}`),
    );
    expect([...new Set(untested)]).toEqual([]);
  });

  it('names its cluster, and stands where the command line finds it', () => {
    const mentions = (message) => message.match(/node-medic [a-z]+/g)?.length ?? 0;
    const named = (message) => offersOf(message).filter((command) => command.includes(' --cluster sandbox')).length;
    const sentences = new Set(decisionsMade.map(({ message }) => message));
    expect([...sentences].filter((message) => mentions(message) > named(message))).toEqual([]);
  });
});

describe('the command that an alarm offers', () => {
  let descriptions: Map<string, string>;
  const alarms = () =>
    (descriptions ??= new Map(
      synth(EVERYTHING)
        .all('CloudWatch::Alarm')
        .map((alarm) => [alarm.AlarmName.replace('node-medic-sandbox-', ''), alarm.AlarmDescription]),
    ));

  it('has a case for every alarm', () => {
    expect([...new Set(ALARM_CASES.map(({ alarm }) => alarm))].sort()).toEqual([...alarms().keys()].sort());
  });

  for (const { alarm, cause, provoke, helped, ...setting } of ALARM_CASES)
    scenario(`${alarm}, for ${cause}, helps and harms no job`, { config: ALARM_CONFIG, ...setting }, async (stage) => {
      const expectUnharmed = await watchJobs(stage, alarm === 'Overdue' ? 'web-1' : undefined);
      await stage.medic.sweep();
      await provoke(stage);
      const terminal = terminalFor(stage, { 'event.json': stage.medic.deadLetters[0] ?? '' });
      const [command] = offersOf(alarms().get(alarm));
      await helped({ ...stage, terminal }, await terminal.paste(command));
      await expectUnharmed();
    });
});
