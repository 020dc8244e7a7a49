import * as z from 'zod';
import { isEmpty } from '../basics/collections.js';
import { DAY, HOUR, MINUTE, SECOND } from '../basics/time.js';
import {
  BAD_TAINT,
  ESCALATOR_FORCE_TAINT,
  ESCALATOR_SCALE_DOWN_TAINT,
  IDLE_TAINT,
  POOL_KEY,
  WORKLOAD_TAINT,
} from '../names/keys.js';
import { REMEDIES } from '../names/remedies.js';
import { duration, kubernetesKey, labelSelector, mode } from './fields.js';
import { gates } from './gates.js';
import { overridden } from './override.js';
import { freezes, windows } from './windows.js';

const NEVER_MARKS = [ESCALATOR_SCALE_DOWN_TAINT, IDLE_TAINT, POOL_KEY, WORKLOAD_TAINT];
const IN_FLIGHT_HINT = 'must be a count of at least 1, or a percentage from 1% to 100%';

const markKey = kubernetesKey.refine(
  (key) => !NEVER_MARKS.includes(key),
  'is put on healthy nodes, so it cannot be a mark',
);

const narrowSelector = labelSelector.refine(
  ({ matchLabels = {}, matchExpressions = [] }) => !isEmpty(matchLabels) || matchExpressions.length > 0,
  'is empty, so it would select every pod and wait mode would evict running jobs',
);

const reboot = z.strictObject({
  enabled: z.boolean().describe('Allow reboots, and grant the right to them.'),
  timeout: duration.describe('How long a node may take to come back.'),
  maxPerDay: z.int().min(1).max(100).describe('After this many, reports get the node replaced.'),
});

const quarantine = z.strictObject({
  for: duration.describe('How long the machine is kept.'),
  max: z.int().min(0).max(100).describe('Machines that one group may keep.'),
});

const groupPolicy = z.strictObject({
  enabled: z.boolean().describe('False holds every removal.'),
  taints: z.array(markKey).describe('The taint keys that mark a node as bad.'),
  mode: mode.describe('The mode of a mark that names none.'),
  remedy: z.enum(REMEDIES).describe('The remedy of a mark that names none.'),
  reboot,
  quarantine,
  maxMode: mode.describe('The harshest mode that a mark or a timeout can reach.'),
  shrink: z
    .boolean()
    .describe(
      'Lower the desired capacity instead of replacing the node. Beside an autoscaler or AZRebalance this can cost a busy node.',
    ),
  maxInFlight: z
    .union([z.int().min(1, IN_FLIGHT_HINT), z.string().regex(/^([1-9]\d?|100)%$/, IN_FLIGHT_HINT)], IN_FLIGHT_HINT)
    .describe('Removals at a time in one group: a count or a percentage.'),
  maxPerHour: z.int().min(1).max(1000).optional().describe('Removals that one group may start in an hour.'),
  quietPeriod: duration.describe('Time between the cordon and the last look at the node.'),
  loadBalancerDelay: duration.optional().describe('Time out of load balancers before the end. Default: quietPeriod.'),
  startTimeout: duration.describe('How long a pod that has started nothing, and shows no failure, keeps its node.'),
  volumeTimeout: duration.describe('The longest wait for volumes to be unmounted.'),
  joinTimeout: duration.describe('How long a replacement may take to become Ready.'),
  settleTime: duration.describe('Time that a slot stays taken after the replacement is Ready.'),
  waitTimeout: duration.describe('Deadline for the pods of a node in wait mode.'),
  drainTimeout: duration.describe('Deadline for a drain.'),
  onTimeout: z.enum(['hold', 'escalate']).describe('Whether a missed deadline also moves to a harsher mode.'),
  evictLast: z.array(narrowSelector).describe('Pods that never end by themselves.'),
  gates,
  windows,
  freezes,
  maxAge: z
    .union([duration.refine((age) => age >= DAY, 'must be at least 1d'), z.literal(false)], {
      error: 'must be a duration of at least 1d, such as 30d, or false',
    })
    .optional()
    .describe('Roll every node that is older than this.'),
  soak: duration.describe('How long the first new node of a roll must be well before the others follow.'),
  moveServices: z
    .boolean()
    .describe('Move the pods of ReplicaSets and StatefulSets with care in wait, rotate and surge.'),
});

export type GroupPolicy = z.output<typeof groupPolicy>;

const DEFAULT_POLICY: GroupPolicy = {
  enabled: true,
  taints: [BAD_TAINT, ESCALATOR_FORCE_TAINT],
  mode: 'wait',
  remedy: 'replace',
  reboot: { enabled: false, timeout: 20 * MINUTE, maxPerDay: 2 },
  quarantine: { for: 24 * HOUR, max: 2 },
  maxMode: 'force',
  shrink: false,
  maxInFlight: '10%',
  quietPeriod: 10 * SECOND,
  startTimeout: HOUR,
  volumeTimeout: 2 * MINUTE,
  joinTimeout: 15 * MINUTE,
  settleTime: 0,
  waitTimeout: 24 * HOUR,
  drainTimeout: 15 * MINUTE,
  onTimeout: 'hold',
  evictLast: [],
  gates: [],
  moveServices: false,
  soak: 15 * MINUTE,
  windows: [],
  freezes: [],
};

/** A key with nothing after it must not hide the value that it would override. */
export const withoutBlanks = <Values extends object>(values: Values): Values =>
  Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Values;

/** What `removal` sets, and what a pool may override. */
export const policyKeys = groupPolicy
  .extend({
    reboot: reboot.partial().transform(withoutBlanks),
    quarantine: quarantine.partial().transform(withoutBlanks),
  })
  .partial();

export const removal = policyKeys
  .extend({
    maxInFlightTotal: z.int().min(1).optional().describe('Removals at a time over all groups.'),
    karpenter: z.boolean().default(false).describe('Remove the nodes of Karpenter and Auto Mode too.'),
    watch: z.boolean().default(false).describe('Stay up between sweeps and react to a taint at once.'),
  })
  .transform((given) => overridden(DEFAULT_POLICY, withoutBlanks(given)));
