import * as z from 'zod';
import { logRetention, notices } from './deployment.js';
import { namedList } from './fields.js';
import { health } from './health.js';
import { podRule, webhookOnlyKey } from './pods.js';
import { pool, subnetIds } from './pools.js';
import { removal } from './removal.js';

export const configSchema = z
  .strictObject({
    $schema: z.string().optional(),
    cluster: z
      .string()
      .regex(/^[0-9A-Za-z][\w-]{0,99}$/, 'must be the name of an EKS cluster: letters, digits, "-" and "_"')
      .optional()
      .describe('The name of the EKS cluster. Needed to deploy.'),
    dryRun: z.boolean().default(false).describe('Only say what would be done.'),
    removal: removal.prefault({}),
    health: health.prefault({}),
    pools: namedList(pool, 100),
    webhook: z.boolean().default(false).describe('Apply pod rules and pool tolerations when a pod is created.'),
    pods: namedList(podRule, 100),
    installer: z.boolean().default(true).describe('False: apply `node-medic manifests` yourself.'),
    network: z
      .strictObject({
        subnets: subnetIds,
        securityGroups: z.array(z.string().regex(/^sg-[0-9a-z]+$/, 'must be a security group id')).min(1),
      })
      .optional()
      .describe('Run the functions in a VPC, for a private cluster endpoint.'),
    alarmTopicArn: z.string().regex(/^arn:/, 'must be the ARN of an SNS topic').optional(),
    notices,
    logRetention,
  })
  .superRefine(
    ({ webhook, pods }, context) => {
      const message = "needs webhook: true, because a pod's node selector is fixed once the pod exists";
      for (const [index, key] of pods.map(webhookOnlyKey).entries())
        if (key && !webhook) context.addIssue({ code: 'custom', path: ['pods', index, 'add', key], message });
    },
    { when: ({ issues }) => issues.length === 0 },
  );

/** The configuration as people write it. */
export type ConfigInput = z.input<typeof configSchema>;
/** The configuration with its defaults filled in and its durations in milliseconds. */
export type Config = z.output<typeof configSchema>;

export type { PodRule } from './pods.js';
export type { Pool } from './pools.js';
export type { GroupPolicy } from './removal.js';
