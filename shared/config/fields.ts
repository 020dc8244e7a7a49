import * as z from 'zod';
import { DURATION_UNITS } from '../basics/time.js';
import { MODES } from '../names/modes.js';

const DURATION = /^(?:0|(?:\d{1,9}(?:\.\d+)?(?:ms|[dhms]))+)$/;
const DURATION_HINT = 'must be a duration with a unit, such as 10s, 15m or 1h30m';
const UNIT_MS: Record<string, number> = { ...DURATION_UNITS, ms: 1 };

/** Text such as `15m`, read as milliseconds. */
export const duration = z
  .union([z.string().regex(DURATION, DURATION_HINT), z.literal(0)], DURATION_HINT)
  .transform((text) =>
    [...String(text).matchAll(/([\d.]+)(ms|[dhms])/g)].reduce(
      (sum, [, amount, unit]) => sum + Math.round(Number(amount) * (UNIT_MS[unit ?? ''] ?? 0)),
      0,
    ),
  );

export const mode = z.enum(MODES);

const NAME = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const DNS_PART = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const NAME_RULE = 'at most 63 letters, digits, "-", "_" or ".", starting and ending with a letter or digit';

export const kubernetesKey = z
  .string()
  .regex(
    new RegExp(`^((?=[^/]{1,253}/)${DNS_PART}(\\.${DNS_PART})*/)?${NAME}$`),
    `Kubernetes takes an optional lower-case DNS prefix and "/", then ${NAME_RULE}`,
  );

export const labelValue = z.string().regex(new RegExp(`^(${NAME})?$`), `Kubernetes takes as a value ${NAME_RULE}`);

export const labels = z.record(kubernetesKey, labelValue);

export const dnsLabel = z
  .string()
  .regex(
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
    'must be at most 63 lower-case letters, digits or "-", starting and ending with a letter or digit',
  );

export const effect = z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']);

const requirement = z
  .strictObject({
    key: kubernetesKey,
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(labelValue).optional(),
  })
  .refine(({ operator, values }) => operator.endsWith('In') === Boolean(values?.length), {
    path: ['values'],
    error: 'In and NotIn need values; Exists and DoesNotExist take none',
  });

export const labelSelector = z.strictObject({
  matchLabels: labels.optional(),
  matchExpressions: z.array(requirement).optional(),
});

/** A list whose entries are told apart by `name`. */
export const namedList = <Entry extends z.ZodType<{ name: string }>>(entry: Entry, most: number) =>
  z
    .array(entry)
    .max(most)
    .superRefine((entries, context) => {
      const seen = new Set<string>();
      for (const [index, { name }] of entries.entries()) {
        if (seen.has(name))
          context.addIssue({ code: 'custom', path: [index, 'name'], message: `"${name}" is used twice` });
        seen.add(name);
      }
    })
    .default([]);
