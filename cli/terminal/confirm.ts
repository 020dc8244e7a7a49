import { createInterface } from 'node:readline/promises';
import { InputError } from '../../shared/basics/errors.js';

/** Goes on only after a yes. */
export async function confirm(question: string): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const ended = new Promise<undefined>((resolve) => terminal.once('close', () => resolve(undefined)));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `).catch(() => undefined), ended]);
  terminal.close();
  if (answer === undefined)
    throw new InputError('nothing was changed, because there was no answer. Pass --yes to go on without asking');
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('nothing was changed');
}
