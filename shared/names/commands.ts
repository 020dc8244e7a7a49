/**
 * The commands that our sentences offer. A sentence puts one after ": ", and then ends or goes on after ". ".
 * That is how the command line finds it, to give it a line of its own and the user's --kubeconfig.
 */

/** A final dot is quoted too, because it would read as the end of the sentence. */
const SAFE_WORD = /^[\w@%+=:,./-]*[\w@%+=:,/-]$/;

const shellWord = (word: string): string => (SAFE_WORD.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A line that a POSIX shell reads as exactly these words. Undefined ones are left out. */
export const shellCommand = (...words: (string | undefined)[]): string =>
  words
    .filter((word) => word !== undefined)
    .map(shellWord)
    .join(' ');

/** A node-medic command that names its cluster, so that it can be pasted from an Event, a chat or an alarm. */
export const medicCommand = ({ cluster }: { cluster?: string }, ...words: (string | undefined)[]): string =>
  shellCommand('node-medic', ...words, ...(cluster ? ['--cluster', cluster] : []));
