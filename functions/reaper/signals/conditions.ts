// Which rules of health.conditions a node breaks.

import { sameData } from '../../../shared/basics/collections.js';
import { fitsPattern, plain } from '../../../shared/basics/text.js';
import type { Config } from '../../../shared/config/schema.js';
import type { Condition, NodeView } from '../../../shared/kube/node.js';
import { removalAnnotation } from '../../../shared/lifecycle/record.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import { recentReboots } from '../../../shared/state/reboots.js';
import type { Report } from '../../../shared/state/reports.js';
import { peek } from '../../../shared/state/stored.js';
import { onsetOf } from './condition-onsets.js';

type Rule = Config['health']['conditions'][number];

/** A condition that a rule calls bad. */
export interface Symptom {
  condition: Condition;
  report: Report;
  /** When it will have lasted for the rule's `for`. */
  countsFrom: number;
}

const hasBadStatus = (rule: Rule, { type, status }: Condition): boolean =>
  type === rule.type && rule.status.some((bad) => bad === status);

export const badConditions = ({ conditions }: NodeView, rules: readonly Rule[]): Condition[] =>
  conditions.filter((condition) => rules.some((rule) => hasBadStatus(rule, condition)));

/**
 * Every rule that fits applies, so that a later one can be harsher after a longer time. But a condition belongs to the
 * first rule whose `reasons` or `messages` fit it, and to rules with the same lists. So a general rule does not outrank
 * the one that was written for the fault.
 */
function rulesFor(condition: Condition, rules: readonly Rule[]): Rule[] {
  const fits = (patterns: readonly string[], text = ''): boolean =>
    patterns.some((pattern) => fitsPattern(pattern, text));
  const fitting = rules.filter((rule) => hasBadStatus(rule, condition) && !fits(rule.exceptReasons, condition.reason));
  const chosen = fitting.find(
    ({ reasons, messages }) =>
      (reasons ?? messages) &&
      (!reasons || fits(reasons, condition.reason)) &&
      (!messages || fits(messages, condition.message)),
  );
  return fitting.filter(({ reasons, messages }) => sameData([reasons, messages], [chosen?.reasons, chosen?.messages]));
}

function symptomOf(condition: Condition, rule: Rule, time: number, rebootedAt: number): Symptom {
  const report: Report = {
    source: 'node conditions',
    signal: 'condition',
    time,
    healthy: false,
    reason: plain(`${condition.type}=${condition.status}`, 100),
    message: condition.reason && plain(condition.reason, 100),
    mode: rule.mode,
    remedy: rule.remedy,
  };
  // After a reboot the node's agent needs a moment to clear the condition.
  return { condition, report, countsFrom: Math.max(time, rebootedAt) + rule.for };
}

/**
 * The oldest symptom for each rule. A new status restarts a condition's clock, and a new reason hides the old one,
 * so the conditions that the node's record remembers count too, for as long as their type stays bad.
 */
export function symptomsOf(
  node: NodeView,
  rules: readonly Rule[],
  onsets: Ledger['conditionOnsets'],
  now: number,
): Symptom[] {
  const bad = badConditions(node, rules);
  if (bad.length === 0) return [];
  // A record keeps only short messages. The present one stands in, since an agent's message accumulates.
  const remembered = (peek(removalAnnotation, node)?.conditions ?? []).flatMap((earlier) => {
    const present = bad.find(({ type }) => type === earlier.type);
    return present ? { ...earlier, message: earlier.message ?? present.message } : [];
  });
  const rebootedAt = recentReboots(node, now).at(-1) ?? 0;
  const byRule = new Map<Rule, Symptom>();
  for (const condition of [...remembered, ...bad]) {
    for (const rule of rulesFor(condition, rules)) {
      if (!byRule.has(rule))
        byRule.set(rule, symptomOf(condition, rule, onsetOf(node, condition, onsets, now), rebootedAt));
    }
  }
  return [...byRule.values()];
}
