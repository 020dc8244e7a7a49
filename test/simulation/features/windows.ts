import { MINUTE } from '../../../shared/basics/time.js';
import { START } from '../schedule.js';
import type { Feature } from './feature.js';

/** The minutes of a history that lie between two windows. */
export const CLOSED = { from: START + MINUTE, until: START + 7 * MINUTE };

export const windows: Feature = {
  share: 0.15,
  configure: ({ removal }) => Object.assign(removal, { windows: [{ from: '00:07', to: '00:01' }] }),
  shows: ['a closed window holds a node', 'decided', (_stage, reason) => reason === 'OutsideWindow'],
};
