// The commands that we suggest. They travel as data beside a message, so no text is ever searched for one.

/** A final dot is quoted too, because it would read as the end of the sentence. */
const SAFE_WORD = /^[\w@%+=:,./-]*[\w@%+=:,/-]$/;

const shellWord = (word: string): string => (SAFE_WORD.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A line that a POSIX shell reads as exactly these words. Undefined ones are left out. */
export const shellCommand = (...words: (string | undefined)[]): string =>
  words
    .filter((word) => word !== undefined)
    .map(shellWord)
    .join(' ');

/** A command that we offer. `purpose` starts its sentence, such as "To evict now", or is empty. */
export interface Suggestion {
  purpose: string;
  argv: string[];
}

/** `message` is whole by itself: it ends with the suggestions, written out. */
export interface Advice {
  message: string;
  suggestions?: Suggestion[];
}

/** Undefined words are left out. */
export const suggest = (purpose: string, ...words: (string | undefined)[]): Suggestion => ({
  purpose,
  argv: words.filter((word) => word !== undefined),
});

/** A node-medic command that names its cluster, so that it can be pasted from an Event, a chat or an alarm. */
export const suggestMedic = (
  { cluster }: { cluster?: string },
  purpose: string,
  ...words: (string | undefined)[]
): Suggestion => suggest(purpose, 'node-medic', ...words, ...(cluster ? ['--cluster', cluster] : []));

/** The same command as text. */
export const medicCommand = (config: { cluster?: string }, ...words: (string | undefined)[]): string =>
  shellCommand(...suggestMedic(config, '', ...words).argv);

const writtenOut = (suggestions: readonly Suggestion[]): string =>
  suggestions.map(({ purpose, argv }) => `${purpose && `${purpose}: `}${shellCommand(...argv)}`).join('. ');

/** `text` may quote other people, so nothing in it is ever taken for a command. */
export function advise(text: string, ...suggestions: Suggestion[]): Advice {
  if (suggestions.length === 0) return { message: text };
  return { message: `${text} ${writtenOut(suggestions)}`.trimStart(), suggestions };
}

export const asAdvice = (text: string | Advice): Advice => (typeof text === 'string' ? { message: text } : text);

/** The message without its suggestions. */
export function proseOf({ message, suggestions = [] }: Advice): string {
  const ending = writtenOut(suggestions);
  return message.endsWith(ending) ? message.slice(0, message.length - ending.length).trimEnd() : message;
}
