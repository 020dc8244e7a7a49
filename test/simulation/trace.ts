import { createHash } from 'node:crypto';

/** Stored JSON travels as text. Neither the order of its keys nor the random name of a lock's holder is behaviour. */
function canonical(value) {
  if (typeof value === 'string' && value.startsWith('{"version"')) return canonical(JSON.parse(value));
  if (value === null || typeof value !== 'object') return value;
  if (Array.isArray(value)) return value.map(canonical);
  const keys = Object.keys(value).filter((key) => key !== 'holder');
  return Object.fromEntries(keys.sort().map((key) => [key, canonical(value[key])]));
}

/** Every call of a history, with all that it sent, as one short text. */
export function digestOf(calls) {
  const hash = createHash('sha256');
  for (const { who, action, namespace, name, query, input } of calls)
    hash.update(JSON.stringify([who, action, namespace, name, query?.toString(), canonical(input)]));
  return hash.digest('hex').slice(0, 16);
}
