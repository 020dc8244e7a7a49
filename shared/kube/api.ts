import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import type { Node, Pod } from 'kubernetes-types/core/v1.js';
import { NAMESPACE } from '../names/keys.js';
import type { KubeClient, Listing, Selectors } from './client.js';
import { unlessStatus } from './errors.js';
import { type NodeEdit, type NodeView, viewNode } from './node.js';

export const NODES = '/api/v1/nodes';
export const UNBOUND_PODS: Selectors = { fieldSelector: 'spec.nodeName=,status.phase=Pending' };
export const OUR_CONFIG_MAPS = `/api/v1/namespaces/${NAMESPACE}/configmaps`;

export const nodePath = (name: string): string => `${NODES}/${encodeURIComponent(name)}`;

export const podsPath = (namespace?: string): string =>
  namespace === undefined ? '/api/v1/pods' : `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods`;

export const podPath = ({ namespace, name }: { namespace: string; name: string }): string =>
  `${podsPath(namespace)}/${encodeURIComponent(name)}`;

export const listNodes = (kube: KubeClient, selectors: Selectors = {}): Promise<Listing<NodeView>> =>
  kube.list(NODES, selectors, viewNode);

export async function getNode(kube: KubeClient, name: string): Promise<NodeView | undefined> {
  const node = await kube.get<Node>(nodePath(name));
  return node && viewNode(node);
}

/**
 * Changes the node only if it is still exactly as it was read; gives undefined if it has changed or gone.
 * That protects other writers' taints, and shows that the facts behind the edit still hold.
 */
export async function editNode(kube: KubeClient, node: NodeView, edit: NodeEdit): Promise<NodeView | undefined> {
  const { labels, annotations, taints, cordoned } = edit;
  const spec = { taints, unschedulable: cordoned === false ? null : cordoned };
  const patch = {
    metadata: { resourceVersion: node.resourceVersion, labels, annotations },
    ...((taints || cordoned !== undefined) && { spec }),
  };
  const edited = await unlessStatus(kube.patch<Node>(nodePath(node.name), patch), 404, 409);
  return edited && viewNode(edited);
}

const EDIT_ATTEMPTS = 5;

/** Edits a node, reading it again whenever someone else was faster. Gives false if there was nothing to change. */
export async function updateNode(
  kube: KubeClient,
  first: NodeView,
  plan: (node: NodeView) => NodeEdit | undefined,
): Promise<boolean> {
  let node: NodeView | undefined = first;
  for (let attempt = 0; attempt < EDIT_ATTEMPTS; attempt++) {
    const edit: NodeEdit | undefined = node?.uid === first.uid ? plan(node) : undefined;
    if (!node || !edit) return false;
    if (await editNode(kube, node, edit)) return true;
    node = await getNode(kube, first.name);
  }
  throw new Error(`node ${first.name} changed ${EDIT_ATTEMPTS} times while it was being updated`);
}

export const podsOn = async <View>(kube: KubeClient, nodeName: string, project: (pod: Pod) => View): Promise<View[]> =>
  (await kube.list(podsPath(), { fieldSelector: `spec.nodeName=${nodeName}` }, project)).items;

export const listDaemonSets = async (kube: KubeClient): Promise<DaemonSet[]> =>
  (await kube.list('/apis/apps/v1/daemonsets', {}, (daemonSet: DaemonSet) => daemonSet)).items;
