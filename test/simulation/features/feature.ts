/** Something that a history may have in it. Each part is optional. */
export interface Feature {
  /** The share of histories that have it. With everything at once, little would ever happen twice. */
  share: number;
  /** Changes the configuration, the groups and the choices of the actions. See `Setting`. */
  configure?(setting, random): void;
  /** Runs once the cluster is up. */
  setUp?(stage): unknown;
  /** Each with how often it is picked. An action gets the stage and a random machine, and says what it did, if anything. */
  actions?: Record<string, [weight: number, action: (stage, machine) => unknown]>;
  /** Reacts to the referee's happenings, by their names. */
  on?: Record<string, (stage, ...details) => unknown>;
  /** What the run counts as the feature really happening: the words, a happening, and a test of its details. */
  shows?: [words: string, happening: string, test?: (stage, ...details) => unknown];
  /** Ends what would otherwise go on for ever. */
  windDown?(stage): unknown;
}
