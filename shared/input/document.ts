import { JSONParser } from '@streamparser/json';
import { YAMLException } from 'js-yaml';
import { InputError, messageOf } from '../basics/errors.js';
import { DIALECTS } from './dialects.js';
import { formatBytes, MAX_BYTES, MAX_ENTRIES, MAX_NESTING, MAX_WIDTH } from './limits.js';
import type { Locate } from './problems.js';
import { displayName, readText } from './text.js';
import { parseYaml } from './yaml.js';

export interface Document {
  value: unknown;
  locate: Locate;
}

interface ReadOptions {
  maxBytes: number;
  dialect?: keyof typeof DIALECTS;
}

/** Up to this size JSON goes through the YAML parser, which is slower but knows line numbers and duplicate keys. */
const SMALL_FILE = 256 * 1024;
/** What aliases may add to a file's own values. */
const MAX_REPEATED_VALUES = 100_000;
const TOO_DEEP = `nested deeper than the limit of ${MAX_NESTING} levels`;
const TOO_WIDE = `one mapping or list has more entries than the limit of ${MAX_WIDTH.toLocaleString('en')}`;
const ENTRY_MARKS = { json: /[,[{]/g, yaml: /[,[{]|[-:?]\s/g };

/** Counts punctuation, in text too, so that nothing has to be parsed to refuse a file. */
function assertFewEntries(text: string, format: keyof typeof MAX_ENTRIES): void {
  const [marks, limit] = [new RegExp(ENTRY_MARKS[format]), MAX_ENTRIES[format]];
  if (text.length <= limit) return;
  let entries = 0;
  while (entries <= limit && marks.test(text)) entries++;
  const cure = format === 'yaml' ? '; use -o json' : '';
  if (entries > limit) throw new Error(`more keys and items than the limit of ${limit.toLocaleString('en')}${cure}`);
}

/** Aliases let a small file stand for an endless or a huge value, which every later step would walk. */
function assertBounded(values: readonly unknown[], textLength: number): void {
  let budget = textLength + MAX_REPEATED_VALUES;
  const visit = (value: unknown, depth: number, isItems: boolean): void => {
    if (--budget < 0) throw new Error('Excessive alias count: its aliases repeat too many values');
    if (typeof value !== 'object' || value === null) return;
    if (depth >= MAX_NESTING) throw new Error(TOO_DEEP);
    const children = Object.values(value);
    if (children.length > MAX_WIDTH && !isItems) throw new Error(TOO_WIDE);
    const items = 'items' in value && Array.isArray(value.items) ? value.items : undefined;
    for (const child of children) visit(child, depth + 1, child === items);
  };
  for (const value of values) visit(value, 0, false);
}

function placeOf(name: string, text: string, offset: number): string {
  const lines = text.slice(0, offset).split(/\r\n?|\n/);
  return `${name}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
}

/** What two runs of kubectl write into one file, or `jq -c` does. */
const isJsonStream = (text: string): boolean => /^\s*\{\s*"/.test(text) && /\}\s*\{\s*"\w+"\s*:/.test(text);

function parseJsonStream(text: string, name: string): Document[] {
  assertFewEntries(text, 'json');
  const values: unknown[] = [];
  const parser = new JSONParser({ separator: '', paths: ['$'] });
  parser.onValue = ({ value }) => values.push(value);
  try {
    parser.write(text);
    parser.end();
  } catch (error) {
    throw new Error(`document ${values.length + 1} is not valid JSON: ${messageOf(error)}`);
  }
  return values.map((value, index) => ({ value, locate: () => `${name}, document ${index + 1}` }));
}

function parse(text: string, name: string, dialect: keyof typeof DIALECTS): Document[] {
  if (isJsonStream(text)) return parseJsonStream(text, name);
  if (text.length > SMALL_FILE && /^\s*[{[]\s*["{]/.test(text)) {
    assertFewEntries(text, 'json');
    return [{ value: JSON.parse(text), locate: () => name }];
  }
  if (text.length > MAX_BYTES.yaml) throw new Error(`YAML is limited to ${formatBytes(MAX_BYTES.yaml)}; use -o json`);
  assertFewEntries(text, 'yaml');
  return parseYaml(text, DIALECTS[dialect]).map(({ value, offsetOf }) => ({
    value,
    locate: (path) => placeOf(name, text, offsetOf(path)),
  }));
}

/** Text that comes along when copying from a page or a chat. The parser's own error would point somewhere else. */
const PASTE_MISTAKES: [RegExp, string][] = [
  [/^```/m, 'a Markdown fence is not part of the file; delete this line'],
  [/(?:^ *|:)\u00a0/m, 'this line has a non-breaking space; type an ordinary one'],
  [/^ *\/\/ /m, 'JSON has no comments; delete this line'],
];

function describe(error: unknown, name: string, text: string): string {
  if (!(error instanceof YAMLException)) return `${name}: ${messageOf(error)}`;
  const place = placeOf(name, text, error.mark?.position ?? 0);
  if (error.reason.includes('maxDepth')) return `${place}: ${TOO_DEEP}`;
  const [pattern, cause] = PASTE_MISTAKES.find(([each]) => each.test(text)) ?? [];
  return pattern
    ? `${placeOf(name, text, text.search(pattern))}: ${cause}`
    : `${place}: ${error.reason} (not valid YAML or JSON)`;
}

/** The JSON or YAML documents of a file, less the empty ones. */
export async function readDocuments(
  file: string,
  { maxBytes, dialect = 'standard' }: ReadOptions,
): Promise<Document[]> {
  const text = await readText(file, maxBytes);
  try {
    const documents = parse(text, displayName(file), dialect).filter(({ value }) => value !== null);
    assertBounded(
      documents.map(({ value }) => value),
      text.length,
    );
    return documents;
  } catch (error) {
    throw new InputError(describe(error, displayName(file), text), { cause: error });
  }
}

/** An empty file gives a document whose value is undefined. */
export async function readSingleDocument(file: string, options: ReadOptions): Promise<Document> {
  const [first, second] = await readDocuments(file, options);
  if (second) throw new InputError(`${second.locate([])}: a second document starts here, but the file must hold one`);
  return first ?? { value: undefined, locate: () => displayName(file) };
}
