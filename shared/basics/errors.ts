/** Input that its author must correct. The command line exits 2 on it. */
export class InputError extends Error {
  override readonly name = 'InputError';
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // Node reports a failed connection to several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error.message;
}

/** `pools[0].labels["a.b/c"]`, from the parts of a path. */
export function formatPath(path: readonly PropertyKey[]): string {
  const parts = path.map((part) =>
    typeof part === 'string' && /^[\w-]+$/.test(part) ? `.${part}` : `[${JSON.stringify(part)}]`,
  );
  return parts.join('').replace(/^\./, '') || 'top level';
}
