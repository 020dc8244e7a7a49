import { distance } from 'fastest-levenshtein';
import type * as z from 'zod';
import { isObject } from '../basics/collections.js';
import { explainIssue } from '../input/explain.js';
import { type Locate, MOST_PROBLEMS_SHOWN, problemsOf, refuse } from '../input/problems.js';
import { type Config, configSchema } from './schema.js';

/** YAML reads a key with nothing after it as null. The key stays, so that a misspelt one is still reported. */
function nullsAsUndefined(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(nullsAsUndefined);
  if (!isObject(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, nullsAsUndefined(item)]));
}

function hintFor(key: string, known: string[]): string {
  const gap = (other: string): number => distance(key.toLowerCase(), other.toLowerCase());
  const [nearest] = known.toSorted((a, b) => gap(a) - gap(b));
  return nearest && gap(nearest) <= Math.max(2, key.length / 3)
    ? `did you mean "${nearest}"?`
    : `the keys here are ${known.filter((name) => name !== '$schema').join(', ')}`;
}

/** Only here does zod tell which object refused a key, so the hints travel as the message, one line per key. */
const explainWithHints: z.core.$ZodErrorMap = (issue) => {
  if (issue.code !== 'unrecognized_keys') return explainIssue(issue);
  const known = Object.keys((issue.inst as z.ZodObject).shape);
  const shown = issue.keys.slice(0, MOST_PROBLEMS_SHOWN);
  return shown.map((key) => `unknown key; ${hintFor(key, known)}`).join('\n');
};

/** `locate` names the place of a path in the file, for the error. */
export function parseConfig(input: unknown, locate: Locate): Config {
  const result = configSchema.safeParse(nullsAsUndefined(input) ?? {}, { error: explainWithHints });
  return result.success ? result.data : refuse(problemsOf(result.error.issues), locate);
}
