import { InputError } from '../../shared/basics/errors.js';

export function parseChoice<Choice extends string>(
  flag: string,
  text: string | undefined,
  choices: readonly Choice[],
): Choice | undefined {
  const choice = choices.find((each) => each === text?.toLowerCase());
  if (text !== undefined && !choice) throw new InputError(`${flag} ${text}: must be one of ${choices.join(', ')}`);
  return choice;
}
