// Workloads whose pods would have nowhere to go, because their template names the nodes that they may run on.
import type { PodSpec } from 'kubernetes-types/core/v1.js';
import type { NodeView } from '../../shared/kube/node.js';
import { acceptsNode } from '../../shared/kube/selectors.js';
import { workloadName } from '../../shared/kube/workload.js';
import { HOSTNAME_LABEL } from '../../shared/names/keys.js';
import type { ListedWorkload } from './workloads.js';

type NamedNode = Pick<NodeView, 'name' | 'labels'>;

/** Stands for a replacement. No template can name it, since the name is not a valid one. */
const NEW_NODE: NamedNode = { name: '(new)', labels: { [HOSTNAME_LABEL]: '(new)' } };

/** Only names count: a replacement is taken to have every other label that the pod asks for. */
const allowsByName = (spec: PodSpec, { name, labels }: NamedNode): boolean =>
  (spec.nodeName || name) === name && acceptsNode(spec, labels, name, (key) => key === HOSTNAME_LABEL);

/** The `workloadName` of each workload that may run neither on a new node nor on one of those that stay. */
export function pinnedWorkloads(listed: readonly ListedWorkload[], staying: readonly NodeView[]): Set<string> {
  const destinations = [NEW_NODE, ...staying];
  const pinned = listed.filter(({ object }) => {
    const spec = object.spec?.template.spec;
    return spec && !destinations.some((node) => allowsByName(spec, node));
  });
  return new Set(pinned.map(({ ref }) => workloadName(ref)));
}
