import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import * as z from 'zod/mini';
import { formatPath } from '../basics/errors.js';
import { DURATION_PATTERN, timeOf } from '../basics/time.js';
import type { KubeClient } from '../kube/client.js';
import { unlessStatus } from '../kube/errors.js';
import { VALID_KEY, VALID_LABEL_VALUE } from '../kube/names.js';
import { VALID_TAG } from '../names/aws.js';
import { claimName } from '../pods/asking.js';
import { CLAIMS_GROUP, CLAIMS_PLURAL, CLAIMS_VERSION, MOST_NODES } from './definition.js';

const API = `/apis/${CLAIMS_GROUP}/${CLAIMS_VERSION}`;
const CLAIMS = `${API}/${CLAIMS_PLURAL}`;

const like = (pattern: RegExp) => z.string().check(z.regex(pattern));
const nodes = (least: number) => z.int().check(z.minimum(least), z.maximum(MOST_NODES));

/** The API server has checked all this, unless someone has changed the definition. */
const claimSpec = z.object({
  pool: z.string(),
  instanceTypes: z._default(z.array(z.string()), []),
  count: z._default(nodes(1), 1),
  min: z._default(nodes(0), 0),
  max: z.optional(nodes(1)),
  idleTimeout: z.optional(like(new RegExp(DURATION_PATTERN))),
  start: z._default(z.enum(['OnDemand', 'Now']), 'OnDemand'),
  labels: z._default(z.record(like(VALID_KEY), like(VALID_LABEL_VALUE)), {}),
  tags: z._default(z.record(z.string(), like(VALID_TAG)), {}),
});

export type ClaimSpec = z.infer<typeof claimSpec>;

export type ClaimState = 'Idle' | 'Pending' | 'Ready' | 'Invalid';

interface ReadyCondition {
  type: 'Ready';
  status: 'True' | 'False';
  reason: string;
  message: string;
  observedGeneration: number;
  lastTransitionTime: string;
}

export interface ClaimStatus {
  state: ClaimState;
  nodes: number;
  reason: string;
  message: string;
  observedGeneration: number;
  observedAt?: string;
  startedGeneration?: number;
  conditions: ReadyCondition[];
}

export interface Claim {
  /** Its nodes' label and taint, such as `train.ml`. */
  id: string;
  namespace: string;
  name: string;
  uid: string;
  generation: number;
  createdAt: number;
  /** Undefined if it is malformed; `malformedAt` then says where. */
  spec?: ClaimSpec;
  malformedAt?: string;
  status?: Partial<ClaimStatus>;
}

/** When the spec became what it is. The API server's own record of an edit is one that the editor can rewrite. */
export function changedAt({ generation, createdAt, status }: Claim, now: number): number {
  if (generation === 1) return createdAt;
  return status?.observedGeneration === generation ? (timeOf(status.observedAt) ?? createdAt) : now;
}

/** Undefined once it is deleted, however long a finalizer keeps it. */
function viewClaim(raw: { metadata?: ObjectMeta; spec?: unknown; status?: Partial<ClaimStatus> }): Claim | undefined {
  if (raw.metadata?.deletionTimestamp) return undefined;
  const { name = '', namespace = 'default', uid = '', generation = 1, creationTimestamp } = raw.metadata ?? {};
  const { data, error } = z.safeParse(claimSpec, raw.spec);
  return {
    id: claimName(name, namespace),
    namespace,
    name,
    uid,
    generation,
    createdAt: timeOf(creationTimestamp) ?? 0,
    spec: data,
    malformedAt: error && formatPath(['spec', ...(error.issues[0]?.path ?? [])]),
    status: raw.status,
  };
}

/** Undefined if the cluster lacks the resource's definition. */
export const listClaims = async (kube: KubeClient): Promise<Claim[] | undefined> =>
  (await unlessStatus(kube.list(CLAIMS, {}, viewClaim), 404))?.items.filter((claim) => claim !== undefined);

/** The UID keeps it off a new claim of the same name. */
export async function writeClaimStatus(
  kube: KubeClient,
  { namespace, name, uid }: Claim,
  status: ClaimStatus,
): Promise<void> {
  const path = `${API}/namespaces/${namespace}/${CLAIMS_PLURAL}/${encodeURIComponent(name)}/status`;
  await unlessStatus(kube.patch(path, { metadata: { uid }, status }), 404, 409, 422);
}
