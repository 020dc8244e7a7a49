import { styleText } from 'node:util';
import {
  DEFAULT_SCALAR_STYLE_RULES,
  type DumpOptions,
  dump,
  SCALAR_STYLE,
  type ScalarStyleRule,
  strTag,
} from 'js-yaml';
import { plain } from '../../shared/basics/text.js';
import { DIALECTS } from '../../shared/input/dialects.js';
import { type Advice, asAdvice, proseOf, shellCommand } from '../../shared/names/commands.js';
import type { Decision } from '../../shared/names/events.js';
import type { Log } from '../../shared/run/runtime.js';
import type { CommonOptions } from './command.js';

const DEFAULT_WIDTH = 80;
const WIDEST = 120;
const MOST_TEXT = 5000;

export const terminalWidth = (): number => Math.min(process.stdout.columns || DEFAULT_WIDTH, WIDEST);

export type Style = Parameters<typeof styleText>[0];

export function paint(style: Style, text: string): string {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  const isWanted = FORCE_COLOR ? FORCE_COLOR !== '0' : process.stdout.isTTY && TERM !== 'dumb';
  return isWanted && !NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

export const painted = (style: Style, lines: string[]): string[] => lines.map((line) => paint(style, line));

function wrapProse(text: string, indent: string): string[] {
  const lines: string[] = [];
  for (const word of plain(text, MOST_TEXT).match(/\S+/g) ?? []) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && longer.length <= terminalWidth()) lines[lines.length - 1] = longer;
    else lines.push(indent + word);
  }
  return lines;
}

/** Breaks text at spaces, and makes it safe for a terminal. A suggested command gets one line of its own, to be copied. */
export function wrap(text: string | Advice, indent = ''): string[] {
  const advice = asAdvice(text);
  const { suggestions = [] } = advice;
  if (suggestions.length === 0) return wrapProse(advice.message, indent);
  return suggestions.flatMap(({ purpose, argv }, index) => {
    const command = plain(shellCommand(...argv), MOST_TEXT);
    const line = (indent || '  ') + command;
    const introduction = `${index === 0 ? proseOf(advice) : ''} ${purpose && `${purpose}:`}`;
    return [...wrapProse(introduction, indent), line.length <= terminalWidth() ? line : command];
  });
}

/** JSON and YAML leave these as they are, and a terminal would obey them. */
const UNSAFE = /[\u007f-\u009f\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

const escapeUnsafe = (quoted: string): string =>
  quoted.replace(UNSAFE, (symbol) => `\\u${symbol.charCodeAt(0).toString(16).padStart(4, '0')}`);

export const toJson = (value: unknown, indent?: number): string => escapeUnsafe(JSON.stringify(value, null, indent));

/** Only double quotes can hold an escape. And kubectl takes more words for numbers than YAML does. */
const quoteRiskyText: ScalarStyleRule = (layout) => {
  const { tag, value } = layout.node;
  const isMisread = DIALECTS.kubernetes.schema.resolveImplicitScalarTag(value).tag !== strTag;
  if (tag === strTag.tagName && (isMisread || value.search(UNSAFE) >= 0)) layout.style = SCALAR_STYLE.DOUBLE_QUOTED;
};

const YAML_STYLE: DumpOptions = {
  lineWidth: -1,
  noRefs: true,
  skipInvalid: true,
  quoteStyle: 'double',
  scalarStyleRules: [quoteRiskyText, ...Object.values(DEFAULT_SCALAR_STYLE_RULES)],
};

export const toYaml = (value: unknown): string => escapeUnsafe(dump(value, YAML_STYLE)).replace(/\n$/, '');

/** Prints `value` with `-o json` or `-o yaml`, and else the lines. */
export function print({ output }: CommonOptions, value: unknown, lines: () => string[]): void {
  if (output === 'json') process.stdout.write(`${toJson(value, 2)}\n`);
  else process.stdout.write(`${output === 'yaml' ? toYaml(value) : lines().join('\n')}\n`);
}

/** For all that is not the result. */
export function tell(message: string): void {
  const lines = message
    .split('\n')
    .map((line) => line.replace(/\S.*/s, (text) => plain(text, MOST_TEXT)).replace(/^\s+/, '  '));
  process.stderr.write(`${lines.join('\n')}\n`);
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
  reboot: 'red',
  hold: 'yellow',
  skip: 'dim',
  none: 'dim',
  release: 'green',
};

export const styleOf = (action: string): Style => ACTION_STYLES[action] ?? 'cyan';

/** Neighbours with the same sentence share it. */
export const decisionLines = (decisions: readonly (Decision<string> & Advice & { remedy?: string })[]): string[] =>
  decisions.flatMap(({ name, action, reason, message, suggestions, remedy }, index) => [
    `${paint('bold', plain(name))}  ${paint(styleOf(action), plain(action))}  ${plain(reason)}${remedy ? `  (remedy: ${remedy})` : ''}`,
    ...(decisions[index + 1]?.message === message ? [] : wrap({ message, suggestions }, '    ')),
  ]);

export const nodeLines = (decisions: readonly Decision<string>[]): string[] =>
  decisions.length > 0 ? decisionLines(decisions) : ['No node is marked or reported.'];
