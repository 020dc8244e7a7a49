// Provokes each alarm, and pastes the command that it offers into a shell.
import { describe, expect, it } from 'vitest';
import { EVERYTHING, synth } from '../../support/stack.js';
import { scenario } from '../scenario.js';
import { ALARM_CASES, ALARM_CONFIG } from './alarms.js';
import { offersOf, terminalFor, watchJobs } from './terminal.js';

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
