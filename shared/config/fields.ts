import * as z from 'zod';
import { DURATION_HINT, DURATION_PATTERN, parseDuration } from '../basics/time.js';
import { VALID_KEY, VALID_LABEL_VALUE } from '../kube/names.js';
import { MODES } from '../names/modes.js';

/** Text such as `15m`, read as milliseconds. */
export const duration = z
  .union([z.string().regex(new RegExp(DURATION_PATTERN), DURATION_HINT), z.literal(0)], DURATION_HINT)
  .transform((text) => parseDuration(String(text)));

export const mode = z.enum(MODES);

const NAME_RULE = 'at most 63 letters, digits, "-", "_" or ".", starting and ending with a letter or digit';

export const kubernetesKey = z
  .string()
  .regex(VALID_KEY, `Kubernetes takes an optional lower-case DNS prefix and "/", then ${NAME_RULE}`);

export const labelValue = z.string().regex(VALID_LABEL_VALUE, `Kubernetes takes as a value ${NAME_RULE}`);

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
