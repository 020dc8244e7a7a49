import { describe, expect, it } from 'vitest';
import { decisionsMade } from '../scenario.js';
import { CASES } from './reasons.js';
import { offersOf } from './terminal.js';

/** Call this after a file's scenarios, whose decisions it reads. */
export const checkOffers = () =>
  describe('a command that was offered', () => {
    it('has a case in reasons.ts, whichever scenario it appeared in', () => {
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
