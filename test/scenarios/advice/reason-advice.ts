// Provokes each reason that offers a command, and pastes that command into a shell as it was printed.
import { describe, expect } from 'vitest';
import { MINUTE } from '../../../shared/basics/time.js';
import { isReal, scenario } from '../scenario.js';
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
});
