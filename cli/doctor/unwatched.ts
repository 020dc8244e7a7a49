import { describeUnwatched } from '../cluster/unwatched.js';
import { type Check, warning } from './check.js';

export const UNWATCHED_CHECKS: Check[] = [
  {
    name: 'UnwatchedNodes',
    run: async ({ unwatched }) =>
      describeUnwatched(await unwatched).map(({ message, fix, setting }) => warning(message, `${fix} ${setting}`)),
  },
];
