import { plain } from '../../../shared/basics/text.js';

/** Slack and Teams have no escape that both honour, so these become characters that only look alike. */
const LOOK_ALIKES: Record<string, string> = {
  '<': '‹',
  '>': '›',
  '@': '＠',
  '[': '⟦',
  ']': '⟧',
  '*': '∗',
  '~': '∼',
  '`': "'",
  '&': '＆',
  '://': '∶//',
};

/** Other people's words, with nothing left that could start a mention, a link or markup. */
export const inert = (text: string): string =>
  plain(text, 400).replace(/[<>@[\]*~`&]|:\/\//g, (found) => LOOK_ALIKES[found] ?? '');

/** As code, so that a chat does not take a name with dots for a link, or `_` and `:` for markup. */
export const quoted = (text: string): string => `\`${inert(text) || ' '}\``;
