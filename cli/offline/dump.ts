import type { Event, Node, PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1.js';
import * as z from 'zod/mini';
import { InputError } from '../../shared/basics/errors.js';
import { readDocuments } from '../../shared/input/document.js';
import { MAX_BYTES } from '../../shared/input/limits.js';
import { type Locate, parseOrRefuse, refuse } from '../../shared/input/problems.js';
import { displayName } from '../../shared/input/text.js';
import { type NodeView, viewNode } from '../../shared/kube/node.js';
import { type PodView, viewPod, WORKLOAD_KINDS } from '../../shared/kube/pod.js';
import { type PodEvent, storageClassOf, viewPodEvent, withStartFailures } from '../../shared/kube/start-failures.js';
import type { WorkloadObject } from '../../shared/kube/workload.js';
import { isoTime } from '../../shared/signals/reading.js';
import { type ListedWorkload, listedWorkload } from '../cluster/workloads.js';

// These check only what a decision reads. The API server has vouched for a live object, but anyone can edit a file.
const text = z.nullish(z.string());
const time = z.nullish(isoTime);
const amount = z.nullish(z.number());
const stringMap = z.nullish(z.record(z.string(), z.string()));
const listOf = <Shape extends z.core.$ZodLooseShape>(shape: Shape) => z.nullish(z.array(z.object(shape)));
const conditions = listOf({ type: z.string(), status: z.string(), lastTransitionTime: time });

const tolerations = listOf({ key: text, operator: text, value: text, effect: text });

const metadata = {
  uid: text,
  labels: stringMap,
  annotations: stringMap,
  creationTimestamp: time,
  deletionTimestamp: time,
  deletionGracePeriodSeconds: amount,
  ownerReferences: listOf({ kind: text }),
};
const named = z.object({ ...metadata, name: z.string(), namespace: text });

const effect = z.enum(
  ['NoSchedule', 'PreferNoSchedule', 'NoExecute'],
  'must be NoSchedule, PreferNoSchedule or NoExecute',
);

const nodeSchema = z.object({
  metadata: named,
  spec: z.nullish(
    z.object({
      providerID: text,
      unschedulable: z.nullish(z.boolean()),
      taints: listOf({ key: z.string(), value: text, effect, timeAdded: time }),
    }),
  ),
  status: z.nullish(z.object({ conditions, volumesInUse: z.nullish(z.array(z.string())) })),
});

const containerRun = z.nullish(z.object({ startedAt: time }));

const containerStatuses = listOf({
  restartCount: amount,
  started: z.nullish(z.boolean()),
  state: z.nullish(
    z.object({ waiting: z.nullish(z.object({ reason: text })), running: containerRun, terminated: containerRun }),
  ),
});

const boundPodSchema = z.object({
  metadata: named,
  spec: z.object({
    nodeName: text,
    terminationGracePeriodSeconds: amount,
    tolerations,
    hostNetwork: z.nullish(z.boolean()),
    volumes: listOf({ persistentVolumeClaim: z.nullish(z.object({ claimName: text })) }),
  }),
  status: z.nullish(
    z.object({
      phase: text,
      startTime: time,
      conditions,
      containerStatuses,
      initContainerStatuses: containerStatuses,
      ephemeralContainerStatuses: containerStatuses,
    }),
  ),
});

const eventSchema = z.object({
  involvedObject: z.object({ uid: text }),
  reason: text,
  message: text,
  firstTimestamp: time,
  lastTimestamp: time,
  eventTime: time,
  series: z.nullish(z.object({ lastObservedTime: time })),
});

const claimSchema = z.object({ metadata: named, spec: z.nullish(z.object({ storageClassName: text })) });

const share = z.optional(z.union([z.number(), z.string()]));

const workloadSchema = z.object({
  metadata: z.extend(named, { generation: z.optional(z.number()) }),
  spec: z.object({
    replicas: amount,
    paused: z.nullish(z.boolean()),
    strategy: z.optional(
      z.object({ type: text, rollingUpdate: z.nullish(z.object({ maxUnavailable: share, maxSurge: share })) }),
    ),
    template: z.object({ metadata: z.nullish(z.object({ annotations: stringMap })) }),
  }),
  status: z.optional(z.object({ observedGeneration: amount, replicas: amount, updatedReplicas: amount })),
});

/** A pod as someone is about to create it. */
export const newPodSchema = z.object({
  kind: z.optional(z.literal('Pod', 'must be Pod; for a Deployment or a Job, give its pod template')),
  metadata: z.nullish(z.object({ ...metadata, namespace: text })),
  spec: z.object({
    nodeSelector: stringMap,
    tolerations,
  }),
});

export interface Dump {
  nodes: NodeView[];
  pods: PodView[];
  /** Undefined unless they were asked for. */
  workloads?: ListedWorkload[];
  events: PodEvent[];
  /** By claim, as `namespace/name`. */
  storageClasses: Map<string, string>;
}

const EXPECTED = 'expected the output of kubectl get nodes,pods -A -o json';

const objectSchema = z.object(
  {
    // Other kinds are passed over, so a misspelt Pod would make its node look empty.
    kind: z.optional(
      z
        .string()
        .check(
          z.regex(/^(?!NODE$|POD$)[A-Z][A-Za-z0-9]*$/, 'must be a kind as Kubernetes spells it, such as Node or Pod'),
        ),
    ),
    items: z.nullish(z.array(z.unknown())),
    metadata: z.nullish(
      z.object({ continue: z.nullish(z.literal('', 'this is one page of a longer list, so pods may be missing')) }),
    ),
  },
  `is not a Kubernetes object; ${EXPECTED}`,
);

/** Other projects have a StatefulSet too. */
const isBuiltIn = (value: unknown): boolean => ((value as WorkloadObject).apiVersion ?? 'apps/v1') === 'apps/v1';

/** The items of a NodeList or a PodList have no kind of their own, so `impliedKind` stands in. */
function collect(dump: Dump, locate: Locate, value: unknown, path: PropertyKey[], impliedKind?: string): void {
  const { items, kind = impliedKind ?? (items && 'List') } = parseOrRefuse(objectSchema, value, locate, path);
  const workloadKind = WORKLOAD_KINDS.find((each) => each === kind);
  if (kind === 'Node') {
    parseOrRefuse(nodeSchema, value, locate, path);
    dump.nodes.push(viewNode(value as Node));
  } else if (kind === 'Pod') {
    parseOrRefuse(boundPodSchema, value, locate, path);
    dump.pods.push(viewPod(value as Pod));
  } else if (kind === 'Event' && 'involvedObject' in (value as object)) {
    dump.events.push(viewPodEvent(parseOrRefuse(eventSchema, value, locate, path) as Event));
  } else if (kind === 'PersistentVolumeClaim') {
    const storageClass = storageClassOf(parseOrRefuse(claimSchema, value, locate, path) as PersistentVolumeClaim);
    if (storageClass) dump.storageClasses.set(...storageClass);
  } else if (workloadKind && dump.workloads && isBuiltIn(value)) {
    parseOrRefuse(workloadSchema, value, locate, path);
    dump.workloads.push(listedWorkload(workloadKind, value as WorkloadObject));
  } else if (!kind || (kind.endsWith('List') && items === undefined)) {
    refuse([{ path: [...path, kind ? 'items' : 'kind'], message: `is missing; ${EXPECTED}` }], locate);
  }
  const itemKind = kind?.replace(/List$/, '') || undefined;
  for (const [index, item] of (items ?? []).entries()) collect(dump, locate, item, [...path, 'items', index], itemKind);
}

/** What a plan needs of kubectl's output, with what its Events say about pods that cannot start. Other kinds are passed over. */
export async function readDump(file: string, withWorkloads = false): Promise<Dump> {
  const documents = await readDocuments(file, { maxBytes: MAX_BYTES.jsonDump, dialect: 'kubernetes' });
  if (documents.length === 0) throw new InputError(`${displayName(file)}: is empty; ${EXPECTED}`);
  const dump: Dump = {
    nodes: [],
    pods: [],
    workloads: withWorkloads ? [] : undefined,
    events: [],
    storageClasses: new Map(),
  };
  for (const { value, locate } of documents) collect(dump, locate, value, []);
  return { ...dump, pods: withStartFailures(dump.pods, dump.events) };
}
