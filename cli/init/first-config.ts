// The text of a first configuration, from what the cluster shows.
import { dump } from 'js-yaml';
import { plain } from '../../shared/basics/text.js';
import type { NodeView } from '../../shared/kube/node.js';
import { nodePoolOf } from '../../shared/kube/node.js';
import type { ConditionRule, ReadyRules } from './ready-rules.js';

const MOST_WORKLOADS_LISTED = 20;
const LONGEST_RULE_LINE = 110;

export interface Survey {
  cluster: string;
  nodes: readonly NodeView[];
  /** Those whose pods `moveServices` would move, by name. */
  workloads: readonly string[];
}

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

const yamlOf = (value: unknown, flowLevel: number): string => dump(value, { flowLevel, lineWidth: -1 }).trimEnd();

function ruleLines(comment: string, rules: readonly ConditionRule[]): string[] {
  const textOf = (rule: ConditionRule): string => yamlOf([rule], yamlOf(rule, 0).length > LONGEST_RULE_LINE ? 2 : 1);
  return rules.length > 0 ? [`# ${comment}`, ...rules.flatMap((rule) => textOf(rule).split('\n'))] : [];
}

const hasNvidiaGpus = ({ accelerators = {} }: NodeView): boolean =>
  Object.keys(accelerators).some((name) => name.startsWith('nvidia.com/'));

/** An agent is found by the conditions that it puts on the nodes. */
function conditionLines({ nodes }: Survey, ready: ReadyRules): string[] {
  const types = new Set(nodes.flatMap(({ conditions }) => conditions.map(({ type }) => type)));
  const gpuRules = nodes.some(hasNvidiaGpus) ? ready.gpus : [];
  const isForDeadNodes = ({ type }: ConditionRule): boolean => type === 'Ready';
  const isUseful = (rule: ConditionRule): boolean =>
    types.has(rule.type) && !isForDeadNodes(rule) && !gpuRules.some(({ type }) => type === rule.type);
  const agentNote = gpuRules.some(({ type }) => types.has(type))
    ? ''
    : ' They need the EKS node monitoring agent, which was not found.';
  return [
    ...ruleLines('Replace a node that has died.', ready.problemDetector.filter(isForDeadNodes)),
    ...ruleLines('node-problem-detector runs here.', ready.problemDetector.filter(isUseful)),
    ...ruleLines('The EKS node monitoring agent runs here.', ready.monitoringAgent.filter(isUseful)),
    ...ruleLines(`These rules reboot or replace a node by its GPU error.${agentNote}`, gpuRules),
  ];
}

function removalLines({ nodes, workloads }: Survey): string[] {
  const listed = workloads.slice(0, MOST_WORKLOADS_LISTED).map((name) => plain(name));
  const more = workloads.length > listed.length ? [`and ${workloads.length - listed.length} more`] : [];
  return [
    '# A marked node is replaced once its jobs have finished.',
    'mode: wait',
    ...(nodes.some(nodePoolOf) ? ['# Karpenter or Auto Mode runs some of the nodes.', 'karpenter: true'] : []),
    ...(nodes.some(hasNvidiaGpus) ? ['# The GPU rules above ask for reboots.', 'reboot: { enabled: true }'] : []),
    '# Services never finish. With the next key they move to other nodes with care, while jobs still finish.',
    workloads.length > 0
      ? '# It would move these. First protect any that run jobs, such as CI runners (docs/services.md):'
      : '# No workload here would move today.',
    ...[...listed, ...more].map((name) => `#   ${name}`),
    '# moveServices: true',
  ];
}

export const firstConfig = (survey: Survey, ready: ReadyRules): string =>
  [
    '# The configuration of node-medic. docs/configuration.md has every key.',
    yamlOf({ cluster: survey.cluster }, -1),
    '# Only say what would be done. Take this line out when you agree with what it says.',
    'dryRun: true',
    '',
    'health:',
    ...indented([
      '# Report a node on which new pods cannot start, though they start elsewhere.',
      'stuckPods: true',
      '# End an instance that never joins the cluster.',
      'missingNodes: true',
      'conditions:',
      ...indented(conditionLines(survey, ready)),
    ]),
    '',
    'removal:',
    ...indented(removalLines(survey)),
    '',
  ].join('\n');
