// Provokes each reason that offers a command, and pastes that command into a shell as it was printed.
import { describe, expect, it } from 'vitest';
import { MINUTE } from '../../../shared/basics/time.js';
import { decisionsMade, isReal, scenario } from '../scenario.js';
import { CASES } from './reasons.js';
import { offersOf, terminalFor, watchJobs } from './terminal.js';

describe('the command that a reason offers', () => {
  for (const { reason, offer, node = 'web-1', provoke, helped, endsItsPods, ...setting } of CASES) {
    // Only kubectl needs the real control plane.
    if (offer.startsWith('kubectl') !== isReal) continue;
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
      // A sentence about workloads is published once, and then kept up to date on the node.
      const said = [sentence(), await world.statusOf(node)].join('\n');
      const command = offersOf(said).find((each) => each.startsWith(offer));
      expect(command, said).toBeDefined();
      await helped(stage, await terminalFor(stage).paste(command));
      await expectUnharmed();
    });
  }

  it('has such a case, whichever scenario it appeared in', () => {
    const forAnyNode = (command) => command.replace(/web-\d+/, 'NODE');
    const known = CASES.map(({ reason, offer }) => `${reason}: ${forAnyNode(offer)}`);
    const untested = decisionsMade.flatMap(({ reason, message }) =>
      offersOf(message)
        .filter((command) => !known.some((start) => `${reason}: ${forAnyNode(command)}`.startsWith(start)))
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
