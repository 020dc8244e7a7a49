import { BaseSequencer } from 'vitest/node';

const isLong = ({ moduleId }) => /\/(scenarios|commands|simulation|deploy|install)\.test\.ts$/.test(moduleId);

/** Vitest goes by a file's size, and would start these last and then wait for them with one core idle. */
export class LongestFirst extends BaseSequencer {
  override async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => Number(isLong(b)) - Number(isLong(a)));
  }
}
