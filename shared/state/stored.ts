import { gte, lt, number, safeParse } from 'zod/mini';
import type { $ZodType } from 'zod/v4/core';
import { isObject } from '../basics/collections.js';
import { formatPath } from '../basics/errors.js';
import type { NodeView } from '../kube/node.js';

/** Everything is stored in the lowest format that can say it, so that after a rollback an older release carries on. */
export type Format = 1 | 2;
const NEWEST_FORMAT: Format = 2;

/** A time that can be printed. */
export const storedTime = number().check(gte(0), lt(Date.UTC(9999, 0)));

/** Stored state that is damaged, or that a newer release wrote. */
export class UnreadableError extends Error {
  override readonly name = 'UnreadableError';
}

/** Nothing is wrong with it, so nothing may replace it. */
export class NewerFormatError extends UnreadableError {}

export const isDamaged = (error: unknown): boolean =>
  error instanceof UnreadableError && !(error instanceof NewerFormatError);

export const encode = (value: object, version: Format = 1): string => JSON.stringify({ version, ...value });

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function parseVersioned(text: string, what: string): Record<string, unknown> {
  const value = parseJson(text);
  if (!isObject(value) || typeof value.version !== 'number')
    throw new UnreadableError(`${what} is damaged: it is not a versioned JSON object`);
  if (value.version <= NEWEST_FORMAT) return value;
  throw new NewerFormatError(
    `${what} has format ${value.version}, but this release knows only up to ${NEWEST_FORMAT}; upgrade node-medic`,
  );
}

function validate<Value>(schema: $ZodType<Value>, value: unknown, what: string): Value {
  const result = safeParse(schema, value);
  if (result.success) return result.data;
  throw new UnreadableError(`${what} is damaged at ${formatPath(result.error.issues[0]?.path ?? [])}`);
}

export const decode = <Value>(schema: $ZodType<Value>, text: string, what: string): Value =>
  validate(schema, parseVersioned(text, what), what);

export interface NodeAnnotation<Value> {
  key: string;
  /** Throws an UnreadableError. */
  read(node: NodeView): Value | undefined;
  /** The annotations of a NodeEdit that store the value, or remove it. */
  write(node: NodeView, value: Value | undefined): Record<string, string | null>;
}

/** A fact about one machine. It names that machine, so a copy on a node of the same name means nothing. */
export function nodeAnnotation<Value extends object>(
  key: string,
  schema: $ZodType<Value>,
  formatOf: (value: Value) => Format = () => 1,
): NodeAnnotation<Value> {
  const identityOf = ({ uid, instanceId }: NodeView): string => `${uid}/${instanceId ?? ''}`;
  const what = `the annotation ${key}`;
  // Each pass asks several times about one view of a node.
  const parsed = new WeakMap<NodeView, Value>();
  return {
    key,
    read(node) {
      const text = node.annotations[key];
      if (text === undefined || parsed.has(node)) return parsed.get(node);
      const stored = parseVersioned(text, what);
      // A new node can be written to before it has a providerID.
      if (stored.of === identityOf(node) || stored.of === `${node.uid}/`)
        parsed.set(node, validate(schema, stored, what));
      return parsed.get(node);
    },
    write: (node, value) => ({ [key]: value ? encode({ of: identityOf(node), ...value }, formatOf(value)) : null }),
  };
}

/** The value, or the error if it is unreadable. */
export function tryRead<Value>(annotation: NodeAnnotation<Value>, node: NodeView): Value | UnreadableError | undefined {
  try {
    return annotation.read(node);
  } catch (error) {
    if (error instanceof UnreadableError) return error;
    throw error;
  }
}

/** For those who only look at another function's record: an unreadable one says nothing. */
export function peek<Value>(annotation: NodeAnnotation<Value>, node: NodeView): Value | undefined {
  const value = tryRead(annotation, node);
  return value instanceof UnreadableError ? undefined : value;
}
