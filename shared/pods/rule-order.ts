import { lookUp } from '../basics/collections.js';
import type { PodRule } from '../config/schema.js';

/** Whether `first` adds a label that can make `second` select a pod. */
function enables(first: PodRule, second: PodRule): boolean {
  const { matchLabels = {}, matchExpressions = [] } = second.podSelector ?? {};
  const added = (key: string): string | undefined => lookUp(first.add.labels, key);
  const isMet = ({ key, operator, values = [] }: (typeof matchExpressions)[number]): boolean => {
    const value = added(key);
    return value !== undefined && (operator === 'Exists' || (operator === 'In' && values.includes(value)));
  };
  return (
    first !== second &&
    (Object.entries(matchLabels).some(([key, value]) => added(key) === value) || matchExpressions.some(isMet))
  );
}

/**
 * The order in which `admit`, the webhook and the sweep all try the rules: as written, except that a rule comes
 * after those that add a label which it selects. One round then adds everything, which matters because the API
 * server makes no second. Rules that enable each other in a circle appear more than once.
 */
export function inOrder(rules: readonly PodRule[]): PodRule[] {
  const ordered: PodRule[] = [];
  const visited = new Set<PodRule>();
  const visit = (rule: PodRule): void => {
    if (visited.has(rule)) return;
    visited.add(rule);
    for (const other of rules) if (enables(other, rule)) visit(other);
    ordered.push(rule);
  };
  rules.forEach(visit);

  const tooEarly = ordered.filter((rule, index) => ordered.slice(index).some((later) => enables(later, rule)));
  const affected = new Set(tooEarly);
  for (const rule of affected) for (const other of rules) if (enables(rule, other)) affected.add(other);
  return [...ordered, ...tooEarly.flatMap(() => ordered.filter((rule) => affected.has(rule)))];
}
