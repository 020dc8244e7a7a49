import * as z from 'zod';
import { MODES } from '../names/modes.js';
import { REMEDIES } from '../names/remedies.js';
import { duration, mode } from './fields.js';

/** What a rule's reports ask for. What it leaves out comes from `removal`. */
const treatment = { mode: mode.optional(), remedy: z.enum(REMEDIES).optional() };

// YAML reads an unquoted True or False as a boolean.
const conditionStatus = z.union(
  [z.enum(['True', 'False', 'Unknown']), z.boolean().transform((value) => (value ? 'True' : 'False'))],
  'must be True, False or Unknown',
);

const conditionRule = z.strictObject({
  type: z.string().min(1),
  status: z.union(
    [z.array(conditionStatus).min(1), conditionStatus.transform((status) => [status])],
    'must list the statuses that are bad: True, False or Unknown',
  ),
  for: duration.prefault('10m').describe('How long the condition must last.'),
  ...treatment,
  reasons: z.array(z.string()).min(1).optional().describe('Only these reasons count, with * and ?.'),
  messages: z.array(z.string()).min(1).optional().describe('Only these messages count, with * and ?.'),
  exceptReasons: z.array(z.string()).default([]).describe('These reasons do not count, with * and ?.'),
});

const checkerRule = z.strictObject({
  source: z.string().min(1).max(300).describe("A report's source, with * and ?."),
  for: duration.describe('How long its report must stand before it counts.'),
});

const alertRule = z.strictObject({
  name: z.string().min(1).max(255).describe("The alert's name, with * and ?."),
  nodeLabel: z.string().min(1).default('node').describe("The alert's label that holds the node's name or instance id."),
  ...treatment,
});

const stuckPodsRule = z.strictObject({
  pods: z.int().min(1).max(50).default(3).describe('How many pods must be stuck on one node.'),
  for: duration.prefault('5m').describe('How long each must have started nothing.'),
  ...treatment,
});

export type StuckPodsRule = z.output<typeof stuckPodsRule>;

export const USUAL_STUCK_PODS_RULE: StuckPodsRule = stuckPodsRule.parse({});

const stuckPods = z
  .union(
    [z.boolean().transform((isOn) => isOn && USUAL_STUCK_PODS_RULE), stuckPodsRule],
    'must be true, false or a rule with pods, for, mode and remedy',
  )
  .default(false)
  .describe('Report a node on which new pods cannot start, though they start elsewhere.');

const modeOrIgnore = z.enum([...MODES, 'ignore']);

export const health = z.strictObject({
  maxMode: mode.default('drain').describe('The harshest mode that a Node Unhealthy event can ask for.'),
  conditions: z.array(conditionRule).default([]).describe('Node conditions that count as reports.'),
  checkers: z.array(checkerRule).max(100).default([]).describe('Sources whose reports must last.'),
  stuckPods,
  missingNodes: z.boolean().default(false).describe('End an instance that has had no Node throughout joinTimeout.'),
  spotInterruption: modeOrIgnore.default('drain'),
  rebalance: modeOrIgnore.default('ignore'),
  scheduledMaintenance: modeOrIgnore.default('wait'),
  maintenanceLead: duration.optional().describe("This long before AWS's date, a notice's wait becomes drain."),
  alarms: z
    .array(z.strictObject({ prefix: z.string().min(1).max(255), ...treatment }))
    .max(20)
    .default([])
    .describe('CloudWatch alarms with an InstanceId dimension, by the start of their name.'),
  alerts: z.array(alertRule).max(100).default([]).describe('Prometheus alerts that count as reports.'),
  drainOnScaleIn: z.boolean().default(false).describe('Put a termination hook on self-managed groups.'),
});
