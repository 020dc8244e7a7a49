/** Ways in which AWS says that it did nothing. */
export type Refusal = 'gone' | 'atMinimum' | 'cannotGrow' | 'noLifecycleAction' | 'wrongState' | 'busy' | 'denied';

// Only the message tells an instance that is gone from one that still runs.
const VALIDATION_MESSAGES: [RegExp, Refusal][] = [
  [/instance id not found|no managed instance found/i, 'gone'],
  [/min ?size/i, 'atMinimum'],
  [/max[- ]?(size|value)|suspended/i, 'cannotGrow'],
  [/no active lifecycle action/i, 'noLifecycleAction'],
  [/not in (standby|inservice)/i, 'wrongState'],
];

/** Undefined means that the outcome is unknown: the call may have taken effect. */
export function refusalOf(error: unknown): Refusal | undefined {
  if (!(error instanceof Error && '$metadata' in error)) return undefined;
  if (/^(Throttling|RequestLimitExceeded|ScalingActivityInProgress|ResourceContention|ResourceInUse)/.test(error.name))
    return 'busy';
  if (error.name === 'ValidationError')
    return VALIDATION_MESSAGES.find(([text]) => text.test(error.message))?.[1] ?? 'denied';
  const { httpStatusCode = 0 } = error.$metadata as { httpStatusCode?: number };
  return httpStatusCode >= 400 && httpStatusCode < 500 ? 'denied' : undefined;
}

/** EKS has no such cluster or node group. */
export const isNotFound = (error: unknown): boolean =>
  error instanceof Error && error.name === 'ResourceNotFoundException';

/** Gives the refusal if it is one of those expected, and undefined on success. */
export const expectingRefusal = <Expected extends Refusal>(
  call: Promise<unknown>,
  ...expected: Expected[]
): Promise<Expected | undefined> =>
  call.then(
    () => undefined,
    (error: unknown) => {
      const refusal = expected.find((kind) => kind === refusalOf(error));
      if (refusal) return refusal;
      throw error;
    },
  );
