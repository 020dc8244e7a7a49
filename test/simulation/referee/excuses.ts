/**
 * Every race that the referee lets pass. docs/guarantees.md has a row for each, and a run counts how often each is used.
 * A pod that is lost in such a race still counts as harm.
 */
export const EXCUSES = [
  'ResizedByOthers',
  'LateChange',
  'LatePod',
  'RemedyInDoubt',
  'UnseenChange',
  'EndedByBoth',
  'ConfigMapDeleted',
] as const;

export type Excuse = (typeof EXCUSES)[number];

/** The cause of harm that no excuse covers. */
export const BROKEN = 'a broken guarantee';
