// Why a pod does not start or does not turn Ready, in the kubelet's words.
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import type { Api } from './api.js';
import type { Machine } from './machine.js';
import { volumeClaimsOf } from './matching.js';
import { pathOf } from './routes.js';
import type { ObjectOf, Pod } from './types.js';

export interface Failure {
  /** How far the pod gets. Before `container`, only an Event tells; the pod's status looks like an image pull. */
  stage: 'volume' | 'sandbox' | 'container' | 'running';
  /** The container's waiting reason. */
  waiting?: string;
  /** The Event's reason. */
  event: string;
  message: string;
  /** The longest time between two tries, and so between a mend and the pod's start. */
  backOff: number;
  /** It cannot happen to a pod that has no PersistentVolumeClaim. */
  needsClaim?: boolean;
}

const VOLUME = { stage: 'volume', event: 'FailedMount', backOff: 2 * MINUTE } as const;
const ATTACHMENT = { ...VOLUME, event: 'FailedAttachVolume', needsClaim: true };
const SANDBOX = { stage: 'sandbox', event: 'FailedCreatePodSandBox', backOff: 15 * SECOND } as const;
const CONTAINER = { stage: 'container', event: 'Failed', backOff: 15 * SECOND } as const;
const TIMED_OUT = 'rpc error: code = DeadlineExceeded desc = context deadline exceeded';
const NO_NETWORK =
  'Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "0"';

export const FAILURES = {
  // A node can cause these four.
  FailedMount: {
    ...VOLUME,
    needsClaim: true,
    message: `MountVolume.MountDevice failed for volume "data" : ${TIMED_OUT}`,
  },
  FailedAttachVolume: { ...ATTACHMENT, message: `AttachVolume.Attach failed for volume "data" : ${TIMED_OUT}` },
  FailedCreatePodSandBox: { ...SANDBOX, message: `Failed to create pod sandbox: ${TIMED_OUT}` },
  CreateContainerError: { ...CONTAINER, waiting: 'CreateContainerError', message: 'Error: context deadline exceeded' },

  SecretNotFound: { ...VOLUME, message: 'MountVolume.SetUp failed for volume "creds" : secret "creds" not found' },
  ConfigMapNotFound: {
    ...VOLUME,
    message: 'MountVolume.SetUp failed for volume "settings" : configmap "settings" not found',
  },
  MultiAttach: {
    ...ATTACHMENT,
    message:
      'Multi-Attach error for volume "data" Volume is already exclusively attached to one node and can\'t be attached to another',
  },
  NoAddresses: {
    ...SANDBOX,
    message: `${NO_NETWORK}: plugin type="aws-cni" name="aws-cni" failed (add): add cmd: failed to assign an IP address to container`,
  },
  BadNetworkAnnotation: {
    ...SANDBOX,
    message: `${NO_NETWORK}: plugin type="multus" failed (add): cannot find a network-attachment-definition (typo)`,
  },
  CreateContainerConfigError: {
    ...CONTAINER,
    waiting: 'CreateContainerConfigError',
    message: 'Error: secret "creds" not found',
  },
  ImagePullBackOff: {
    ...CONTAINER,
    waiting: 'ImagePullBackOff',
    message: 'Error: ImagePullBackOff',
    backOff: 5 * MINUTE,
  },

  CrashLoopBackOff: {
    stage: 'running',
    waiting: 'CrashLoopBackOff',
    event: 'BackOff',
    message: 'Back-off restarting failed container main',
    backOff: 5 * MINUTE,
  },
  NeverReady: {
    stage: 'running',
    event: 'Unhealthy',
    message: 'Readiness probe failed: HTTP probe failed with statuscode: 503',
    backOff: 10 * SECOND,
  },
} satisfies Record<string, Failure>;

export type FailureName = keyof typeof FAILURES;

/** It hits the pods that have yet to start and that meet all of its terms. With no term it hits the whole cluster. */
export interface PodFault {
  failsWith: FailureName;
  node?: string;
  /** The AMI of the pod's node. */
  image?: string;
  /** The pod's label `app`. */
  app?: string;
  storageClass?: string;
  when?(pod: Pod): boolean;
}

/** What a fault's terms ask about, besides the pod. */
export interface Placement {
  image?: string;
  storageClasses: (string | undefined)[];
}

export async function placementOf(pod: Pod, api: Api, machines: Machine[]): Promise<Placement> {
  const storageClasses = [];
  for (const name of volumeClaimsOf(pod)) {
    const path = pathOf('persistentvolumeclaims', pod.metadata.namespace, name);
    storageClasses.push((await api.call<ObjectOf<'persistentvolumeclaims'>>('GET', path))?.spec.storageClassName);
  }
  return { image: machines.findLast(({ nodeName }) => nodeName === pod.spec.nodeName)?.image, storageClasses };
}

export function hits(fault: PodFault, pod: Pod, { image, storageClasses }: Placement): boolean {
  const { needsClaim, stage }: Failure = FAILURES[fault.failsWith];
  if ((needsClaim && storageClasses.length === 0) || (stage === 'sandbox' && pod.spec.hostNetwork)) return false;
  return (
    (!fault.node || fault.node === pod.spec.nodeName) &&
    (!fault.image || fault.image === image) &&
    (!fault.app || fault.app === pod.metadata.labels?.app) &&
    (!fault.storageClass || storageClasses.includes(fault.storageClass)) &&
    (fault.when?.(pod) ?? true)
  );
}
