import * as z from 'zod';
import { isEmpty } from '../basics/collections.js';
import { dnsLabel, effect, kubernetesKey, labelSelector, labels, labelValue } from './fields.js';

const toleration = z
  .strictObject({
    key: kubernetesKey.optional(),
    operator: z.enum(['Equal', 'Exists']).optional(),
    value: labelValue.optional(),
    effect: effect.optional(),
    tolerationSeconds: z.int().optional(),
  })
  // The API server would refuse every pod that got one of these.
  .refine(({ key, operator }) => key || operator === 'Exists', 'a toleration with no key needs operator: Exists')
  .refine(({ value, operator }) => !value || operator !== 'Exists', 'operator: Exists takes no value')
  .refine(
    (given) => given.tolerationSeconds === undefined || given.effect === 'NoExecute',
    'tolerationSeconds needs effect: NoExecute',
  );

export const podRule = z.strictObject({
  name: dnsLabel,
  namespaceSelector: labelSelector.optional(),
  podSelector: labelSelector.optional(),
  add: z
    .strictObject({
      tolerations: z.array(toleration).default([]),
      labels: labels.default({}),
      annotations: z.record(kubernetesKey, z.string().max(16_384)).default({}),
      nodeSelector: labels.default({}).describe('Needs webhook: true.'),
      defaultNodeSelector: labels
        .default({})
        .describe('Only for a pod with no node selector or required node affinity. Needs webhook: true.'),
    })
    .prefault({}),
});

export type PodRule = z.output<typeof podRule>;

/** The key of a rule that only the webhook can apply, if it has one. */
export const webhookOnlyKey = ({ add }: PodRule): string | undefined =>
  (['nodeSelector', 'defaultNodeSelector'] as const).find((key) => !isEmpty(add[key]));
