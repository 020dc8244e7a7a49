import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { after, phaseOf } from '../../shared/lifecycle/lifecycle.js';

const NOW = 1e9;

/** For each transition, a record that has just been through it. */
const TAKE = {
  mark: (record, remedy) => after.mark(record, { markedAt: NOW, remedy }),
  changeRemedy: after.changeRemedy,
  withdrawCall: (record) => after.withdrawCall(record, { ...record, terminateAskedAt: undefined }),
  takeSlot: (record) => after.takeSlot(record, NOW),
  giveSlotBack: after.giveSlotBack,
  askStandby: (record) => after.askStandby(record, NOW),
  beginEmptying: (record) => after.beginEmptying(record, false, NOW),
  findEmpty: (record) => after.findEmpty(record, NOW),
  findPods: after.findPods,
  reboot: (record) => after.reboot(record, { askedAt: NOW }),
  quarantine: (record) => after.quarantine(record, NOW),
  askTermination: (record) => after.askTermination(record, false, NOW),
  terminate: (record) => after.terminate(record, false, NOW),
  completeHook: (record) => after.completeHook(record, NOW),
  releaseInStandby: after.releaseInStandby,
  release: after.release,
};

const edges = Object.entries(after).flatMap(([name, { from, to }]) =>
  from.map((phase) => `${phase} --> ${to}: ${name}`),
);

it('the state diagram has every transition, and no other', () => {
  const [, diagram] = /stateDiagram-v2\n([^`]*)```/.exec(readFileSync('docs/architecture.md', 'utf8'));
  const drawn = diagram.trim().split(/\s*\n\s*/);
  expect(drawn.filter((line) => !line.includes('[*]')).sort()).toEqual(edges.toSorted());
});

it('each transition leads where it says, from each phase that it names', () => {
  const phase = (record) =>
    phaseOf(
      record,
      { id: 'i-1', state: record.hookCompletedAt ? 'awaitingDrain' : 'serving', stateName: '' },
      true,
      NOW,
    );
  const reached = new Map([['{}', {}]]);
  const taken = new Set();
  for (const record of reached.values()) {
    for (const [name, { from }] of Object.entries(after)) {
      if (!from.includes(phase(record))) continue;
      for (const remedy of ['replace', 'reboot', 'quarantine']) {
        const next = JSON.parse(JSON.stringify(TAKE[name](record, remedy)));
        taken.add(`${phase(record)} --> ${phase(next)}: ${name}`);
        reached.set(JSON.stringify(next, Object.keys(next).sort()), next);
      }
    }
  }
  expect([...taken]).toEqual(expect.arrayContaining(edges));
});
