// A controller that no longer selects its own pods makes more of them, without end.
import type { ReplicaSet } from 'kubernetes-types/apps/v1.js';
import type { Namespace } from 'kubernetes-types/core/v1.js';
import type { LabelSelector } from 'kubernetes-types/meta/v1.js';
import { isEmpty, type StringMap } from '../../shared/basics/collections.js';
import type { PodRule } from '../../shared/config/schema.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { selectorText, selects } from '../../shared/kube/selectors.js';
import { afterRules } from '../../shared/pods/admit.js';
import { inOrder } from '../../shared/pods/rule-order.js';
import { error, type Problem } from './check.js';

const KINDS = {
  Deployment: '/apis/apps/v1/deployments',
  ReplicaSet: '/apis/apps/v1/replicasets',
  StatefulSet: '/apis/apps/v1/statefulsets',
  DaemonSet: '/apis/apps/v1/daemonsets',
  Job: '/apis/batch/v1/jobs',
};

interface Controller {
  title: string;
  namespace: string;
  selector: LabelSelector;
  podLabels?: StringMap;
}

/** Adding a label can break only a selector with matchExpressions. A Deployment stands for its ReplicaSets. */
async function controllersAtRisk(kube: KubeClient): Promise<Controller[]> {
  const lists = Object.entries(KINDS).map(([kind, path]) =>
    kube.list(path, {}, ({ metadata = {}, spec }: ReplicaSet): Controller[] => {
      const { namespace = 'default', name, ownerReferences = [] } = metadata;
      if (!spec?.selector?.matchExpressions || ownerReferences.some((owner) => owner.kind === 'Deployment')) return [];
      return [
        {
          title: `${kind} ${namespace}/${name}`,
          namespace,
          selector: spec.selector,
          podLabels: spec.template?.metadata?.labels,
        },
      ];
    }),
  );
  return (await Promise.all(lists)).flatMap(({ items }) => items.flat());
}

function clashingRule({ namespace, selector, podLabels }: Controller, rules: readonly PodRule[]): PodRule | undefined {
  const pod = { metadata: { namespace, labels: podLabels } };
  return rules.find((_, index) => !selects(selector, afterRules(pod, rules.slice(0, index + 1)).metadata?.labels));
}

/** `versions` are the rules as they are deployed and as they are planned. */
export async function selectorClashes(kube: KubeClient, versions: readonly PodRule[][]): Promise<Problem[]> {
  const orders = versions.map((rules) => inOrder(rules).filter(({ add }) => !isEmpty(add.labels)));
  if (orders.every(isEmpty)) return [];
  const namespaces = await kube.list(
    '/api/v1/namespaces',
    {},
    ({ metadata }: Namespace) => [metadata?.name, metadata?.labels] as const,
  );
  const labelsOf = new Map(namespaces.items);
  return (await controllersAtRisk(kube)).flatMap((controller) => {
    const applies = ({ namespaceSelector }: PodRule): boolean =>
      selects(namespaceSelector, labelsOf.get(controller.namespace));
    const [rule] = orders.flatMap((rules) => clashingRule(controller, rules.filter(applies)) ?? []);
    if (!rule) return [];
    return error(
      `Rule ${rule.name} adds a label that the selector of ${controller.title} rules out (${selectorText(controller.selector)}), so it would make pods without end.`,
      "Keep those pods out of the rule's podSelector, or add another label.",
    );
  });
}
