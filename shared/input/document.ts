import {
  isMap,
  isNode,
  isScalar,
  LineCounter,
  parseAllDocuments,
  type Tags,
  type Document as YamlDocument,
} from 'yaml';
import { InputError, messageOf } from '../basics/errors.js';
import { formatBytes, MAX_BYTES, MAX_NESTING } from './limits.js';
import type { Locate } from './problems.js';
import { displayName, readText } from './text.js';

export interface Document {
  value: unknown;
  locate: Locate;
}

interface ReadOptions {
  maxBytes: number;
  /** Read YAML as kubectl does, where 0644 is octal and `yes` is true. */
  kubernetes?: boolean;
}

/** Up to this size JSON goes through the YAML parser, which is slow but knows line numbers and duplicate keys. */
const SMALL_FILE = 256 * 1024;
const TOO_DEEP = `nested deeper than the limit of ${MAX_NESTING} levels`;
const OPENS_TOO_DEEP = new RegExp(`^[^"'#\\n]*?(?:[[{] *){${MAX_NESTING + 1}}`, 'm');

function assertShallow(value: unknown, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth >= MAX_NESTING) throw new Error(TOO_DEEP);
  for (const item of Object.values(value)) assertShallow(item, depth + 1);
}

const withoutTimes = (tags: Tags): Tags =>
  tags.filter((tag) => typeof tag === 'string' || !(tag.tag.endsWith(':timestamp') || tag.format === 'TIME'));

function offsetOf(document: YamlDocument, path: readonly PropertyKey[]): number {
  for (let length = path.length; length > 0; length--) {
    const parent = document.getIn(path.slice(0, length - 1), true);
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path[length - 1])?.key
      : document.getIn(path.slice(0, length), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return document.contents?.range?.[0] ?? 0;
}

function parseYaml(text: string, name: string, kubernetes: boolean): Document[] {
  if (text.length > MAX_BYTES.yaml) throw new Error(`YAML is limited to ${formatBytes(MAX_BYTES.yaml)}; use -o json`);
  if (OPENS_TOO_DEEP.test(text)) throw new Error(TOO_DEEP);
  const lineCounter = new LineCounter();
  const place = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    return `${name}:${line}:${col}`;
  };
  const dialect = kubernetes ? { schema: 'yaml-1.1', customTags: withoutTimes } : { merge: true };
  const options = { lineCounter, prettyErrors: false, stringKeys: true, logLevel: 'error', ...dialect } as const;
  return parseAllDocuments(text.replace(/\r\n?/g, '\n'), options).map((document) => {
    const [error] = document.errors;
    if (error)
      throw new InputError(
        `${place(error.pos[0])}: ${error.code === 'RESOURCE_EXHAUSTION' ? TOO_DEEP : `${error.message} (not valid YAML or JSON)`}`,
      );
    return { value: document.toJS({ maxAliasCount: 1000 }), locate: (path) => place(offsetOf(document, path)) };
  });
}

function parse(text: string, name: string, kubernetes: boolean): Document[] {
  const isJson = /^\s*[{[]\s*["{]/.test(text);
  if (isJson && text.length > SMALL_FILE) return [{ value: JSON.parse(text), locate: () => name }];
  // YAML 1.1 would read JSON's 1e3 as text.
  return parseYaml(text, name, kubernetes && !isJson);
}

/** The JSON or YAML documents of a file, less the empty ones. */
export function readDocuments(file: string, { maxBytes, kubernetes = false }: ReadOptions): Document[] {
  const text = readText(file, maxBytes);
  try {
    const documents = parse(text, displayName(file), kubernetes).filter(({ value }) => value !== null);
    for (const { value } of documents) assertShallow(value);
    return documents;
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`${displayName(file)}: ${error instanceof RangeError ? TOO_DEEP : messageOf(error)}`, {
      cause: error,
    });
  }
}

/** An empty file gives a document whose value is undefined. */
export function readSingleDocument(file: string, options: ReadOptions): Document {
  const [first, second] = readDocuments(file, options);
  if (second) throw new InputError(`${second.locate([])}: a second document starts here, but the file must hold one`);
  return first ?? { value: undefined, locate: () => displayName(file) };
}
