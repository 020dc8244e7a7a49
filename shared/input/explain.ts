import type { $ZodRawIssue } from 'zod/v4/core';
import { count } from '../basics/text.js';

const KINDS: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a set of keys and values',
  record: 'a set of keys and values',
};

function wrongKind(expected: string, input: unknown): string {
  if (input === undefined || input === null) return 'needs a value';
  const isWord = typeof input === 'number' || typeof input === 'boolean';
  return `must be ${KINDS[expected] ?? expected}${expected === 'string' && isWord ? `; put quotes around ${input}` : ''}`;
}

function wrongSize(origin: string, bound: string, limit: number): string {
  if (origin === 'string') return `must have ${bound} ${count(limit, 'character')}`;
  return origin === 'array' ? `must have ${bound} ${count(limit, 'item')}` : `must be ${bound} ${limit}`;
}

/** Our words for a problem that its schema gives no sentence of its own. They follow the name of the key. */
export function explainIssue(issue: $ZodRawIssue): string {
  switch (issue.code) {
    case 'invalid_type':
      return wrongKind(issue.expected, issue.input);
    case 'invalid_value':
      return `must be ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.join(', ')}`;
    case 'too_small':
      return wrongSize(issue.origin, issue.inclusive ? 'at least' : 'more than', Number(issue.minimum));
    case 'too_big':
      return wrongSize(issue.origin, issue.inclusive ? 'at most' : 'less than', Number(issue.maximum));
    default:
      return issue.input === undefined ? 'needs a value' : 'does not have a form that is allowed here';
  }
}
