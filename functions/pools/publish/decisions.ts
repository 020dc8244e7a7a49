// Turns a plan and the results of its writes into decisions. We publish what happened, never what was planned. Pure.
import { groupBy, isEmpty, lookUp, pickBy } from '../../../shared/basics/collections.js';
import { count, nameSome } from '../../../shared/basics/text.js';
import type { GroupMemory } from '../../../shared/state/pools.js';
import { DONE, type Result } from '../apply/attempt.js';
import type { GroupResults } from '../apply/group.js';
import type { ClaimReport, GroupPlan, NodeTarget, PodMessage } from '../model/plan-parts.js';
import { decide, type Finding, isStanding, NO_POOL, type PoolDecision } from '../model/reasons.js';
import { FAILURE_MEMORY } from '../model/timing.js';
import type { Section } from '../plan/plan.js';

/** By group id. A group that is not there is taken to have gone as planned, which is what a preview shows. */
export type ResultsByGroup = ReadonlyMap<string, GroupResults>;

/** When more nodes than this refuse a write, the fault is not the nodes' own, and none is remembered. */
const MOST_REFUSING = 3;
const AS_PLANNED: GroupResults = { nodes: new Map(), shape: DONE, size: DONE, instanceTags: DONE, rejections: [] };
const BUSY: Finding = {
  reason: 'GroupUpdating',
  message: 'AWS is busy with the group; a later sweep finishes the change.',
};

function resizeFailure({ group, resize, resizeHold }: GroupPlan, { size }: GroupResults): Finding | undefined {
  if (size.kind !== 'failed') return size.kind === 'done' ? resizeHold : BUSY;
  const reason = (resize?.desired ?? 0) > group.desired ? 'CannotLaunch' : 'CallFailed';
  return { reason, groupId: group.id, message: `Group ${group.name} could not be resized: ${size.cause}` };
}

function writeFailures({ group }: GroupPlan, { shape, nodes, instanceTags }: GroupResults): Finding[] {
  const failure = (result: Result | undefined, what: string): Finding[] =>
    result?.kind === 'failed' ? [{ reason: 'CallFailed', message: `${what}: ${result.cause}` }] : [];
  const failedNodes = [...nodes.keys()].filter((name) => nodes.get(name)?.kind === 'failed');
  return [
    ...failure(shape, `Group ${group.name} could not be updated`),
    ...failure(nodes.get(failedNodes[0] ?? ''), `${nameSome(failedNodes)} could not be updated`),
    ...failure(instanceTags, "An instance's tags could not be changed"),
    ...(shape.kind === 'busy' ? [BUSY] : []),
  ];
}

function groupFindings(plan: GroupPlan, results: GroupResults, isDryRun: boolean): Finding[] {
  const { group, reshaping, targets, resize } = plan;
  const isWritten = ({ node }: NodeTarget): boolean => (results.nodes.get(node.name) ?? DONE).kind === 'done';
  const resized = resizeFailure(plan, results) ?? resize?.finding;
  const changes = [...targets.filter(isWritten).flatMap(({ findings }) => findings), ...(resized ? [resized] : [])];
  if (isDryRun) {
    const drift = [
      ...(reshaping ? [`With dryRun off it would ${reshaping}`] : []),
      ...changes.map(({ message }) => `With dryRun off: ${message}`),
    ];
    return [...drift.map((message) => ({ reason: 'Drift', message }) as const), ...plan.findings];
  }
  const isReshaped =
    results.shape.kind === 'done' && targets.every((target) => !target.isReshaped || isWritten(target));
  const updated: Finding[] =
    reshaping && isReshaped ? [{ reason: 'Updated', message: `Group ${group.name}: ${reshaping}` }] : [];
  return [...updated, ...plan.findings, ...changes, ...writeFailures(plan, results)];
}

export interface Published {
  decisions: PoolDecision[];
  podMessages: PodMessage[];
  claims: ClaimReport[];
}

/** A pool's status lists only lasting states, so a launch for a pod becomes a wait for that node. */
const asStanding = (finding: Finding): Finding =>
  isStanding(finding)
    ? finding
    : { ...finding, reason: 'AwaitingNode', message: 'Pods wait for nodes that are on their way.' };

export function publishable({ pool, hold, groups, isDryRun, ...planned }: Section, byGroup: ResultsByGroup): Published {
  const name = pool?.name ?? NO_POOL;
  const resultsOf = ({ group }: GroupPlan): GroupResults => byGroup.get(group.id) ?? AS_PLANNED;
  const planOf = ({ groupId }: Finding): GroupPlan | undefined => groups.find(({ group }) => group.id === groupId);
  // If the launch was not made, pods and claims are told that instead.
  const actual = <Item extends { finding: Finding }>(item: Item): Item => {
    const plan = planOf(item.finding);
    return { ...item, finding: (plan && resizeFailure(plan, resultsOf(plan))) ?? item.finding };
  };
  const podMessages = planned.podMessages.map(actual);
  const claims = planned.claims.map(actual);

  const ofGroups = groups.map((plan) => ({ plan, findings: groupFindings(plan, resultsOf(plan), isDryRun) }));
  const said = new Set(ofGroups.flatMap(({ findings }) => findings.map(({ reason }) => reason)));
  const pending = claims.filter(({ state }) => state === 'Pending');
  const waits = [...(hold ? [hold] : []), ...[...podMessages, ...pending].map(({ finding }) => asStanding(finding))];
  const ofPool = [...groupBy(waits, ({ reason }) => reason)].flatMap(([reason, [first]]) =>
    first && !said.has(reason) ? first : [],
  );

  const groupDecisions = ofGroups.flatMap(({ plan, findings }) => {
    const { name: groupName, nodes, desired } = plan.group;
    const isInSync = pool && waits.length === 0 && !plan.reshaping && !findings.some(isStanding);
    const inSync: Finding = {
      reason: 'InSync',
      message: `${count(nodes.length, 'node')}, ${plan.resize?.desired ?? desired} desired.`,
    };
    return (isInSync ? [...findings, inSync] : findings).map((finding) => decide(name, groupName, finding));
  });
  const onlyGroup = pool && groups.length === 1 ? groups[0] : undefined;
  const poolDecisions = ofPool.map((finding) => decide(name, (planOf(finding) ?? onlyGroup)?.group.name, finding));
  return {
    decisions: [...groupDecisions, ...poolDecisions],
    podMessages: isDryRun ? [] : podMessages,
    claims: isDryRun ? [] : claims,
  };
}

/** What the next plan should know of this one's failures. `before` is the memory from before this plan. */
export function withFailures(
  memory: GroupMemory,
  before: GroupMemory | undefined,
  { nodes, size }: GroupResults,
  now: number,
): GroupMemory {
  const resultOf = (name: string): Result['kind'] | undefined => nodes.get(name)?.kind;
  const earlier = pickBy(
    memory.refusing ?? {},
    (name, { at }) => resultOf(name) !== 'done' && now - at < FAILURE_MEMORY,
  );
  const wasRefused = size.kind === 'busy' || (size.kind === 'failed' && size.wasRefused);
  const failed = [...nodes.keys()].filter((name) => resultOf(name) === 'failed');
  const refusing = {
    ...earlier,
    ...Object.fromEntries(failed.map((name) => [name, { times: (lookUp(earlier, name)?.times ?? 0) + 1, at: now }])),
  };
  return {
    ...memory,
    refusing: isEmpty(refusing) || Object.keys(refusing).length > MOST_REFUSING ? undefined : refusing,
    ...(wasRefused && { asked: before?.asked }),
    failedAt: size.kind === 'failed' ? now : memory.failedAt,
  };
}
