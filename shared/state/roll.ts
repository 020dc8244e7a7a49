import * as z from 'zod/mini';
import { ROLL_ANNOTATION } from '../names/keys.js';
import { nodeAnnotation, storedTime } from './stored.js';

/** A roll never overrides budgets or protection, so `force` is not among them. */
export const ROLL_MODES = ['rotate', 'wait', 'surge', 'drain'] as const;

const roll = z.object({
  /** When the roll was asked for. It is the same on all the nodes of one roll. */
  time: storedTime,
  mode: z.enum(ROLL_MODES),
  reason: z.optional(z.string()),
});

export type Roll = z.infer<typeof roll>;

/** It is apart from the node's reports, so that release 0.2 can still read those, and a cancelled roll dismisses none. */
export const rollAnnotation = nodeAnnotation(ROLL_ANNOTATION, roll);
