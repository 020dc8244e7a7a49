import { safeParse } from 'zod/mini';
import type { $ZodIssue, $ZodType } from 'zod/v4/core';
import { formatPath, InputError } from '../basics/errors.js';
import { plain } from '../basics/text.js';
import { explainIssue } from './explain.js';

export interface Problem {
  path: PropertyKey[];
  message: string;
}

/** Names the place of a path, such as `node-medic.yaml:4:3`. */
export type Locate = (path: readonly PropertyKey[]) => string;

export const MOST_PROBLEMS_SHOWN = 10;

const isWrongKind = ({ path, code }: $ZodIssue): boolean =>
  path.length === 0 && (code === 'invalid_type' || code === 'invalid_value');

export function problemsOf(issues: readonly $ZodIssue[], parent: PropertyKey[] = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...parent, ...issue.path];
    if (issue.code === 'invalid_key') return problemsOf(issue.issues, path);
    if (issue.code === 'unrecognized_keys') {
      const hints = issue.message.split('\n');
      return issue.keys.map((key, index) => ({ path: [...path, key], message: hints[index] ?? 'unknown key' }));
    }
    // Report the errors of the union's branch that accepts the value's type.
    const branch = issue.code === 'invalid_union' && issue.errors.find((errors) => !errors.some(isWrongKind));
    return branch ? problemsOf(branch, path) : [{ path, message: issue.message }];
  });
}

export function refusal(problems: readonly Problem[], locate: Locate): InputError {
  const lines = problems
    .slice(0, MOST_PROBLEMS_SHOWN)
    .map(({ path, message }) => plain(`${locate(path)}: ${formatPath(path)}: ${message}`));
  if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more problems`);
  return new InputError(lines.join('\n'));
}

export function refuse(problems: readonly Problem[], locate: Locate): never {
  throw refusal(problems, locate);
}

/** Parses `value`, which stands at `parent` in its file. */
export function tryParse<Output>(
  schema: $ZodType<Output>,
  value: unknown,
  parent: PropertyKey[],
): { data: Output } | { problems: Problem[] } {
  const isEmpty = value === undefined && parent.length === 0;
  const result = safeParse(schema, value, { error: (issue) => (isEmpty ? 'is empty' : explainIssue(issue)) });
  return result.success ? { data: result.data } : { problems: problemsOf(result.error.issues, parent) };
}

/** Like `tryParse`, but throws an InputError with places and causes. */
export function parseOrRefuse<Output>(
  schema: $ZodType<Output>,
  value: unknown,
  locate: Locate,
  parent: PropertyKey[] = [],
): Output {
  const result = tryParse(schema, value, parent);
  return 'data' in result ? result.data : refuse(result.problems, locate);
}
