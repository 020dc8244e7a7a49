import * as z from 'zod';
import { groupBy, isEmpty } from '../basics/collections.js';
import { taintId } from '../kube/node.js';
import { VALID_TAG } from '../names/aws.js';
import { POOL_KEY, TEMPLATE_TAG_PREFIX } from '../names/keys.js';
import { dnsLabel, duration, effect, kubernetesKey, labelValue } from './fields.js';
import { poolShape } from './pool-shape.js';
import { policyKeys, withoutBlanks } from './removal.js';

const MAX_TAGS = 50;
/** EKS puts five tags of its own on a managed group's Auto Scaling group. */
const TAGS_OF_EKS = 5;

const nodeKey = kubernetesKey
  .max(63, 'EKS takes keys of at most 63 characters')
  .refine((key) => !key.startsWith('node-medic/') || key === POOL_KEY, 'node-medic manages this key itself');

const labelKey = nodeKey
  .refine(
    (key) => !/^([^/]+\.)?(kubernetes|k8s)\.io\//.test(key) || /^([^/]+\.)?(node|kubelet)\.kubernetes\.io\//.test(key),
    'a kubelet refuses labels under kubernetes.io and k8s.io, except under node.kubernetes.io',
  )
  .refine((key) => !key.startsWith('eks.amazonaws.com/'), 'EKS reserves labels under eks.amazonaws.com');

const taintObject = z.strictObject({ key: nodeKey, value: labelValue.default(''), effect });
const TAINT_TEXT = /^([^=:]*)(?:=([^:]*))?:(.*)$/;
const TAINT_HINT = 'must be key=value:Effect, key:Effect or {key, value, effect}';

const taintText = z
  .string()
  .regex(TAINT_TEXT, TAINT_HINT)
  .transform((text): unknown => {
    const [, key, value, taintEffect] = TAINT_TEXT.exec(text) ?? [];
    return { key, value, effect: taintEffect };
  })
  .pipe(taintObject);

const tagText = z.string().refine((text) => VALID_TAG.test(text), 'a tag takes letters, digits, spaces and _.:/=+-@');

const tagKey = tagText
  .min(1)
  .max(128, 'Auto Scaling takes tag keys of at most 128 characters')
  .refine((key) => !/^aws:/i.test(key), 'AWS reserves tags that start with aws:')
  .refine((key) => !/^(eks:|kubernetes\.io\/cluster\/)/.test(key), 'this tag says which cluster owns a group');

export const subnetIds = z
  .array(z.string().regex(/^subnet-[0-9a-z]+$/, 'must be a subnet id, such as subnet-0abc1234'))
  .min(1);

const create = z.strictObject({
  instanceTypes: z
    .array(z.string().regex(/^[a-z][a-z0-9-]*\.[a-z0-9-]+$/, 'must be an instance type, such as g5.xlarge'))
    .min(1),
  subnets: subnetIds.optional(),
  size: z
    .int()
    .min(0)
    .optional()
    .describe('The number of nodes. Default 1. With onDemand, only the number to start with.'),
  amiType: z.string().min(1).optional().describe('Default: Amazon Linux 2023 for the first instance type.'),
  capacityType: z.enum(['ON_DEMAND', 'SPOT']).optional(),
  diskSize: z.int().min(1).optional().describe('In GiB.'),
  nodeRole: z.string().regex(/^arn:/, 'must be a role ARN').optional().describe('Default: a new role.'),
});

const groupPattern = z.string().min(1).max(255);

const claims = z.strictObject({
  maxPerClaim: z.int().min(1).optional().describe('Default: onDemand.max.'),
  maxPerNamespace: z.int().min(1).optional().describe('Default: onDemand.max.'),
  maxIdleTimeout: duration.optional().describe('The longest idleTimeout of a claim. Default: no limit.'),
  tagKeys: z.array(tagKey).max(MAX_TAGS).default([]).describe('The tags that a claim may put on its instances.'),
});

const poolFields = z.strictObject({
  name: dnsLabel,
  match: z
    .strictObject({
      name: groupPattern.optional().describe('A group name; * and ? are wildcards.'),
      tags: z.record(z.string(), z.string()).optional(),
    })
    .refine(
      ({ name, tags }) => name !== undefined || !isEmpty(tags ?? {}),
      'needs a name or tags; name: "*" selects every group',
    )
    .optional(),
  create: create.optional().describe('Instead of match: the stack creates a managed group.'),
  prefer: z.array(groupPattern).max(100).default([]).describe('Group name patterns: the order in which to launch.'),
  dedicated: z.boolean().default(false).describe('Label and taint the nodes with node-medic/pool=<name>.'),
  taints: z.array(z.union([taintText, taintObject], TAINT_HINT)).default([]),
  labels: z.record(labelKey, labelValue.min(1, 'EKS refuses a label with an empty value')).default({}),
  tags: z.record(tagKey, tagText.max(256, 'Auto Scaling takes tag values of at most 256 characters')).default({}),
  namespaces: z.array(dnsLabel).optional().describe('Who may ask for the pool. Default: every namespace.'),
  onDemand: z
    .strictObject({
      min: z.int().min(0).default(0),
      max: z.int().min(1),
      idleTimeout: duration.prefault('10m'),
      watch: z.boolean().default(false).describe('Keep a run open, so that a new pod is seen at once.'),
    })
    .refine(({ min, max }) => min <= max, { path: ['min'], error: 'must not be above max' })
    .optional(),
  exclusiveBy: kubernetesKey.optional().describe('A pod label. Pods with different values never share a node.'),
  claims: claims.optional().describe('Teams take nodes with a PoolClaim. Needs onDemand.'),
  dryRun: z.boolean().default(false).describe('Only report drift.'),
  removal: policyKeys.transform(withoutBlanks).default({}),
});

export type Pool = z.output<typeof poolFields>;

function conflicts(given: Pool): [path: string, message: string][] {
  const { taints, tags } = poolShape(given);
  const [twice] = [...groupBy(taints, taintId)].find(([, same]) => same.length > 1) ?? [];
  const tagCount = Object.keys(tags).length;
  const size = given.create?.size;
  const { min, max } = given.onDemand ?? { min: 1, max: Number.POSITIVE_INFINITY };
  const rules: [broken: unknown, path: string, message: string][] = [
    [!given.match && !given.create, 'match', 'a pool needs match or create'],
    [given.match && given.create, 'create', 'a pool takes match or create, not both'],
    [
      size !== undefined && (size < min || size > max),
      'create',
      'size must be at least 1, or with onDemand between its min and max',
    ],
    [given.claims && !given.onDemand, 'claims', 'needs onDemand, which launches the nodes and removes them'],
    [given.claims && given.exclusiveBy, 'claims', 'a pool takes claims or exclusiveBy, not both'],
    [twice, 'taints', `${twice} is there twice; Kubernetes takes one taint per key and effect`],
    [(given.labels[POOL_KEY] ?? given.name) !== given.name, 'labels', `${POOL_KEY} must be the pool's name`],
    [
      tagCount > MAX_TAGS - TAGS_OF_EKS,
      'tags',
      `with a ${TEMPLATE_TAG_PREFIX} tag for each taint and label this makes ${tagCount} tags; ` +
        `Auto Scaling takes ${MAX_TAGS} on a group, and EKS uses ${TAGS_OF_EKS}`,
    ],
    [taints.length > 50, 'taints', 'EKS takes at most 50 taints on a group'],
  ];
  return rules.filter(([broken]) => broken).map(([, path, message]) => [path, message]);
}

export const pool = poolFields.superRefine(
  (given, context) => {
    for (const [path, message] of conflicts(given)) context.addIssue({ code: 'custom', path: [path], message });
  },
  { when: ({ issues }) => issues.length === 0 },
);
