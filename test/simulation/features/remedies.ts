// The modes and remedies that only some histories ask for.
import { MINUTE } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';
import { SOURCES, send } from './reports.js';

/** A checker changes its mind at the worst moment: just as a call has failed that may have begun the remedy. */
const withdrawReportsOf = (remedy) => (stage) => {
  const { referee, random, note } = stage;
  for (const machine of referee.cordoned) {
    const report = referee.requests
      .standing(machine)
      .find((each) => each.remedy === remedy && SOURCES.includes(each.name));
    if (report && referee.runningOn(machine.nodeName).length === 0 && random.chance(0.5))
      note(`recover ${send(stage, machine, 'Node Healthy', {}, report.name)}`);
  }
};

export const rotate: Feature = {
  share: 0.2,
  configure: ({ marks }) => marks.push('rotate', 'rotate', 'rotate'),
  shows: [
    'a rotation ends',
    'terminated',
    ({ referee }, machine) => machine.state === 'Standby' && referee.wishFor(machine).modes.includes('rotate'),
  ],
};

export const reboot: Feature = {
  share: 0.2,
  configure({ removal, marks, remedies, group }, random) {
    removal.reboot = { enabled: true, timeout: '8m' };
    marks.push('reboot', 'reboot', 'drain-reboot');
    remedies.push('reboot', 'reboot');
    if (random.chance(0.25)) group.rebootTime = 15 * MINUTE;
  },
  on: { interrupted: withdrawReportsOf('reboot') },
  shows: ['a machine is rebooted', 'rebooted'],
};

export const quarantine: Feature = {
  share: 0.15,
  configure({ removal, marks, remedies }) {
    removal.quarantine = { for: '10m', max: 1 };
    marks.push('quarantine', 'drain-quarantine');
    remedies.push('quarantine');
  },
  on: { interrupted: withdrawReportsOf('quarantine') },
  shows: ['a machine enters quarantine', 'decided', (_stage, reason) => reason === 'Quarantined'],
};
