// The PoolClaim resource, as the API server is told about it.

import { DURATION_HINT, DURATION_PATTERN } from '../basics/time.js';
import { KEY_PATTERN, LABEL_VALUE_PATTERN, LONG_PREFIX_PATTERN } from '../kube/names.js';
import { TAG_PATTERN } from '../names/aws.js';

export const CLAIMS_GROUP = 'pools.node-medic';
export const CLAIMS_PLURAL = 'poolclaims';
export const CLAIMS_DEFINITION_NAME = `${CLAIMS_PLURAL}.${CLAIMS_GROUP}`;
export const CLAIMS_VERSION = 'v1alpha1';

/** Labels under these domains steer Kubernetes, EKS or node-medic. */
export const RESERVED_LABEL =
  '^([^/]*[.])?(node-medic|kubernetes[.]io|k8s[.]io|k8s[.]aws|amazonaws[.]com|karpenter[.]sh|eksctl[.]io)/';
export const MOST_NODES = 1000;

const nodes = (minimum: number, description: string) => ({
  type: 'integer',
  minimum,
  maximum: MOST_NODES,
  description,
});

const rules = (...pairs: [rule: string, message: string][]) => ({
  'x-kubernetes-validations': pairs.map(([rule, message]) => ({ rule, message })),
});

const spec = {
  type: 'object',
  required: ['pool'],
  properties: {
    pool: { type: 'string', minLength: 1, maxLength: 63, description: 'A pool that has `claims`.' },
    instanceTypes: {
      type: 'array',
      maxItems: 20,
      items: { type: 'string', maxLength: 63, pattern: '^[a-z][a-z0-9-]*[.][a-z0-9-]+$' },
      description: "Picks among the pool's groups, in this order.",
    },
    count: { ...nodes(1, 'The nodes to start with: all of them or none.'), default: 1 },
    min: { ...nodes(0, 'The nodes to keep while a pod uses the claim. An idle claim goes to zero.'), default: 0 },
    max: nodes(1, 'The most nodes that it may have. Default: count.'),
    idleTimeout: {
      type: 'string',
      maxLength: 32,
      description: "How long an empty node is kept. Default: the pool's.",
      ...rules([`self.matches(r'${DURATION_PATTERN}')`, DURATION_HINT]),
    },
    start: {
      type: 'string',
      enum: ['OnDemand', 'Now'],
      default: 'OnDemand',
      description: 'OnDemand starts the nodes when a pod asks. Now also starts them once, before any pod exists.',
    },
    labels: {
      type: 'object',
      maxProperties: 20,
      additionalProperties: { type: 'string', maxLength: 63, pattern: LABEL_VALUE_PATTERN },
      description: 'Labels for its nodes.',
      ...rules(
        [
          `self.all(key, key.matches(r'${KEY_PATTERN}') && !key.matches(r'${LONG_PREFIX_PATTERN}'))`,
          'each key must be a valid label key',
        ],
        [
          `self.all(key, !key.matches(r'${RESERVED_LABEL}'))`,
          'a key must not have a prefix of Kubernetes, AWS, Karpenter, eksctl or node-medic',
        ],
      ),
    },
    tags: {
      type: 'object',
      maxProperties: 20,
      additionalProperties: { type: 'string', maxLength: 256, pattern: TAG_PATTERN },
      description: 'Tags for its instances. The pool says which keys it allows.',
      ...rules(['self.all(key, size(key) <= 128)', 'a key may have at most 128 characters']),
    },
  },
  ...rules(
    ['!has(self.max) || self.count <= self.max', 'count must not be above max'],
    ['self.min <= (has(self.max) ? self.max : self.count)', 'min must not be above max, which by default is count'],
  ),
};

const text = { type: 'string' };
const integer = { type: 'integer' };

const status = {
  type: 'object',
  properties: {
    state: text,
    nodes: integer,
    reason: text,
    message: text,
    observedGeneration: integer,
    observedAt: { ...text, description: 'When this generation was first seen. The claim queues from then.' },
    startedGeneration: { ...integer, description: 'The last generation for which `start: Now` has fired.' },
    conditions: {
      type: 'array',
      items: {
        type: 'object',
        properties: {
          type: text,
          status: text,
          reason: text,
          message: text,
          observedGeneration: integer,
          lastTransitionTime: text,
        },
      },
    },
  },
};

/** The `spec` of the CustomResourceDefinition. */
export const claimsDefinition = {
  group: CLAIMS_GROUP,
  scope: 'Namespaced',
  names: { kind: 'PoolClaim', plural: CLAIMS_PLURAL, singular: 'poolclaim' },
  versions: [
    {
      name: CLAIMS_VERSION,
      served: true,
      storage: true,
      subresources: { status: {} },
      additionalPrinterColumns: [
        { name: 'Pool', type: 'string', jsonPath: '.spec.pool' },
        { name: 'Nodes', type: 'integer', jsonPath: '.status.nodes' },
        { name: 'State', type: 'string', jsonPath: '.status.state' },
        { name: 'Reason', type: 'string', jsonPath: '.status.reason' },
        { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
        { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
      ],
      schema: {
        openAPIV3Schema: {
          type: 'object',
          description:
            'Nodes of a pool, kept for the pods of this namespace that select node-medic/claim=NAME.NAMESPACE.',
          required: ['spec'],
          properties: { spec, status },
        },
      },
    },
  ],
};
