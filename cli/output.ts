import { styleText } from 'node:util';
import { dump } from 'js-yaml';
import { plain } from '../shared/basics/text.js';
import type { Decision } from '../shared/names/events.js';
import type { Log } from '../shared/run/runtime.js';
import type { CommonOptions } from './command.js';

const DEFAULT_WIDTH = 80;
const WIDEST = 120;

export const terminalWidth = (): number => Math.min(process.stdout.columns || DEFAULT_WIDTH, WIDEST);

export type Style = Parameters<typeof styleText>[0];

export function paint(style: Style, text: string): string {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const isWanted = FORCE_COLOR ? FORCE_COLOR !== '0' : process.stdout.isTTY && TERM !== 'dumb';
  return isWanted && !NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

/** A word, or a whole command that a sentence offers after a colon. */
const PIECE = /(?<=: )(?:node-medic|kubectl|aws|npx) .*?(?=\. |$)\.?|\S+/g;

/** Breaks text at spaces, and makes it safe for a terminal. A command that fits a line stays whole, to be copied. */
export function wrap(text: string, indent = ''): string[] {
  const lines = [''];
  const fits = (line: string): boolean => indent.length + line.length <= terminalWidth();
  const pieces = plain(text, 5000).match(PIECE) ?? [];
  for (const word of pieces.flatMap((piece) => (fits(piece) ? piece : piece.split(' ')))) {
    const line = lines.at(-1) ?? '';
    if (line && !fits(`${line} ${word}`)) lines.push(word);
    else lines[lines.length - 1] = line ? `${line} ${word}` : word;
  }
  return lines.map((line) => indent + line);
}

/** As kubectl reads it. */
export const toYaml = (value: unknown): string =>
  dump(value, { lineWidth: -1, noRefs: true, skipInvalid: true, quoteStyle: 'double' }).replace(/\n$/, '');

/** Prints `value` with `-o json` or `-o yaml`, and else the lines. */
export function print({ output }: CommonOptions, value: unknown, lines: () => string[]): void {
  const text =
    output === 'json' ? JSON.stringify(value, null, 2) : output === 'yaml' ? toYaml(value) : lines().join('\n');
  process.stdout.write(`${text}\n`);
}

export function tell(message: string): void {
  process.stderr.write(
    `${message
      .split('\n')
      .map((line) => plain(line, 5000))
      .join('\n')}\n`,
  );
}

/** The functions' log, for a person: their decisions are the command's result, so only trouble shows. */
export const stderrLog: Log = {
  info: () => undefined,
  warn: (message, fields) => tell(`warning: ${message}: ${fields?.error ?? ''}`),
  error: (message, fields) => tell(`error: ${message}: ${fields?.error ?? ''}`),
};

const ACTION_STYLES: Record<string, Style> = {
  terminate: 'red',
  drain: 'red',
  hold: 'yellow',
  skip: 'dim',
  none: 'dim',
  release: 'green',
};

export const styleOf = (action: string): Style => ACTION_STYLES[action] ?? 'cyan';

export const decisionLines = (decisions: readonly Decision<string>[]): string[] =>
  decisions.flatMap(({ name, action, reason, message }) => [
    `${paint('bold', plain(name))}  ${paint(styleOf(action), plain(action))}  ${plain(reason)}`,
    ...wrap(message, '    '),
  ]);

export const nodeLines = (decisions: readonly Decision<string>[]): string[] =>
  decisions.length > 0 ? decisionLines(decisions) : ['No node is marked or suspect.'];
