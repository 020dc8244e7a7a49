import { timingSafeEqual } from 'node:crypto';
import type { APIGatewayProxyEventV2, APIGatewayProxyStructuredResultV2 } from 'aws-lambda';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { isObject } from '../../shared/basics/collections.js';
import type { Config, PodRule, Pool } from '../../shared/config/schema.js';
import { MAX_BYTES } from '../../shared/input/limits.js';
import { JOIN_PATH, rulePath } from '../../shared/install/webhook.js';
import { admitted } from '../../shared/pods/admit.js';
import { type AddOperation, jsonPatch } from './plan.js';

export interface AdmissionRuntime {
  config: Config;
  secret: string;
  /** Never given a path or anything from a pod. */
  log(message: string, fields: Record<string, unknown>): void;
}

interface Route {
  rules: PodRule[];
  pools: Pool[];
}

interface ReviewRequest {
  uid: string;
  operation?: string;
  namespace?: string;
  subResource?: string;
  kind?: { kind?: string };
  object?: unknown;
}

type Reply = APIGatewayProxyStructuredResultV2;

function parseReview(body: string): ReviewRequest | undefined {
  try {
    const { request } = JSON.parse(body);
    return isObject(request) && typeof request.uid === 'string' ? (request as unknown as ReviewRequest) : undefined;
  } catch {
    return undefined;
  }
}

/** Its fields are not checked: a pod on which the rules throw is allowed unchanged. */
const isPod = (object: unknown): object is Pod => isObject(object);

function patchFor(
  { operation, namespace, subResource, kind, object: pod }: ReviewRequest,
  { rules, pools }: Route,
): AddOperation[] {
  const createsPod = operation === 'CREATE' && !subResource && (kind?.kind ?? 'Pod') === 'Pod';
  if (!createsPod || !isPod(pod)) return [];
  // A pod that is being created need not name its namespace.
  const placed = { ...pod, metadata: { ...pod.metadata, namespace: namespace ?? pod.metadata?.namespace } };
  return jsonPatch(pod, admitted(placed, rules, pools));
}

function allow(uid: string, patch: AddOperation[]): Reply {
  const change = patch.length > 0 && {
    patchType: 'JSONPatch',
    patch: Buffer.from(JSON.stringify(patch)).toString('base64'),
  };
  const review = {
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid, allowed: true, ...change },
  };
  return { statusCode: 200, headers: { 'content-type': 'application/json' }, body: JSON.stringify(review) };
}

export function admissionHandler({
  config,
  secret,
  log,
}: AdmissionRuntime): (event: APIGatewayProxyEventV2) => Promise<Reply> {
  const prefix = Buffer.from(`/${secret}/`);
  const routes = new Map<string, Route>(config.pods.map((rule) => [rulePath(rule), { rules: [rule], pools: [] }]));
  routes.set(JOIN_PATH, { rules: [], pools: config.pools });

  function routeName(rawPath: string): string | undefined {
    const given = Buffer.from(rawPath).subarray(0, prefix.length);
    return given.length === prefix.length && timingSafeEqual(given, prefix) ? rawPath.slice(prefix.length) : undefined;
  }

  return async ({ rawPath = '', body, isBase64Encoded, requestContext }) => {
    const name = routeName(rawPath) ?? '';
    const route = routes.get(name);
    if (!route) return { statusCode: 404 };
    if (requestContext?.http?.method !== 'POST') return { statusCode: 405 };
    const bytes = Buffer.from(body ?? '', isBase64Encoded ? 'base64' : 'utf8');
    if (bytes.length > MAX_BYTES.review) return { statusCode: 413 };
    const request = parseReview(bytes.toString());
    if (!request) return { statusCode: 400, body: 'The body is not an AdmissionReview.' };
    try {
      const patch = patchFor(request, route);
      if (!config.dryRun) return allow(request.uid, patch);
      if (patch.length > 0) log('Dry run: would patch a pod', { route: name, operations: patch.length });
    } catch (error) {
      // An error's message can quote the pod.
      log('The pod was allowed unchanged after an error', { route: name, error: (error as Error).name });
    }
    return allow(request.uid, []);
  };
}
