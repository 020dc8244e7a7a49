import { constructFromEvents, EVENT_ID, type Event, getScalarValue, parseEvents, SCALAR_STYLE } from 'js-yaml';
import type { Dialect } from './dialects.js';
import { MAX_NESTING } from './limits.js';

export interface YamlDocument {
  value: unknown;
  /** Where in the text a path starts, or else the nearest part of it that exists. */
  offsetOf(path: readonly PropertyKey[]): number;
}

/** The parser gives a flat list of events. These are the indexes of a node's children: keys and values in turn. */
function childrenOf(events: readonly Event[], parent: number): number[] {
  const children: number[] = [];
  for (let index = parent + 1, depth = 0; depth >= 0; index++) {
    const type = events[index]?.type ?? EVENT_ID.POP;
    if (depth === 0 && type !== EVENT_ID.POP) children.push(index);
    if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) depth++;
    if (type === EVENT_ID.POP) depth--;
  }
  return children;
}

const keysOf = (events: readonly Event[], mapping: number): number[] =>
  childrenOf(events, mapping).filter((_, position) => position % 2 === 0);

function startOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart - Number(event.style !== SCALAR_STYLE.PLAIN);
  return event && 'start' in event ? event.start : -1;
}

function offsetOf(text: string, events: readonly Event[], root: number, path: readonly PropertyKey[]): number {
  const isKey = (event: Event | undefined, name: PropertyKey): boolean =>
    event?.type === EVENT_ID.SCALAR && getScalarValue(text, event) === name;
  let node = root;
  let offset = Math.max(0, startOf(events[root]));
  for (const part of path) {
    const type = events[node]?.type;
    let entry: number | undefined;
    if (type === EVENT_ID.SEQUENCE) entry = childrenOf(events, node)[Number(part)];
    if (type === EVENT_ID.MAPPING) entry = keysOf(events, node).find((key) => isKey(events[key], part));
    if (entry === undefined) break;
    offset = Math.max(offset, startOf(events[entry]));
    node = type === EVENT_ID.MAPPING ? entry + 1 : entry;
  }
  return offset;
}

/** The same events, with quotes around each key that would be read as a number, a boolean or null. */
function withTextKeys(text: string, events: readonly Event[], { schema }: Dialect): Event[] {
  const keys = new Set(events.flatMap(({ type }, index) => (type === EVENT_ID.MAPPING ? keysOf(events, index) : [])));
  return events.map((event, index) => {
    if (!keys.has(index) || event.type !== EVENT_ID.SCALAR || event.style !== SCALAR_STYLE.PLAIN) return event;
    const isText = typeof schema.resolveImplicitScalarTag(getScalarValue(text, event)).value === 'string';
    return isText ? event : { ...event, style: SCALAR_STYLE.SINGLE_QUOTED };
  });
}

/** Throws js-yaml's YAMLException. */
export function parseYaml(text: string, dialect: Dialect): YamlDocument[] {
  // The parser counts levels in its own way, so this only guards its stack.
  const events = parseEvents(text, { maxDepth: 2 * MAX_NESTING });
  const values = constructFromEvents(dialect.keysAsWritten ? withTextKeys(text, events, dialect) : events, {
    source: text,
    schema: dialect.schema,
    json: dialect.lastKeyWins,
  });
  const roots = events.flatMap(({ type }, index) => (type === EVENT_ID.DOCUMENT ? index + 1 : []));
  return roots.map((root, index) => ({ value: values[index], offsetOf: (path) => offsetOf(text, events, root, path) }));
}
