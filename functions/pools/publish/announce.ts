import pMap from 'p-map';
import { chunks, sameData } from '../../../shared/basics/collections.js';
import { plain } from '../../../shared/basics/text.js';
import { MINUTE, SECOND, timestamp } from '../../../shared/basics/time.js';
import { type ClaimStatus, changedAt, writeClaimStatus } from '../../../shared/claims/claim.js';
import { postEvent } from '../../../shared/kube/events.js';
import { POOL_DECISION } from '../../../shared/names/events.js';
import { bestEffort, type Runtime } from '../../../shared/run/runtime.js';
import { attempt, budgetOf } from '../apply/attempt.js';
import type { ClaimReport, PodMessage } from '../model/plan-parts.js';
import { type Finding, type PoolDecision, traitsOf } from '../model/reasons.js';
import type { WaitingPod } from '../model/snapshot.js';

/** A long queue must not turn into tens of thousands of Events at once. */
const EVENTS_PER_PASS = 500;
const EVENT_BUDGET = 10 * SECOND;
/** The API server drops an Event after an hour. */
const REPEAT_AFTER = 30 * MINUTE;

/** Tells waiting pods why they wait. It remembers what it told them until a cold start, which only repeats Events. */
export class PodMessenger {
  private told = new Map<string, { message: string; at: number }>();

  constructor(private readonly runtime: Runtime) {}

  async tell(podMessages: readonly PodMessage[], deadline: number): Promise<void> {
    const { clock } = this.runtime;
    const now = clock.now();
    const known = this.told;
    this.told = new Map();
    const untold: { pod: WaitingPod; finding: Finding }[] = [];
    for (const { pods, finding } of podMessages) {
      for (const pod of pods) {
        const last = known.get(pod.uid);
        if (last?.message === finding.message && now - last.at < REPEAT_AFTER) this.told.set(pod.uid, last);
        else untold.push({ pod, finding });
      }
    }
    // A different part each minute, so that every pod has its turn even if the function always starts cold.
    const parts = chunks(untold, EVENTS_PER_PASS);
    const hasTime = budgetOf(clock, deadline, EVENT_BUDGET);
    const part = parts[Math.floor(now / MINUTE) % parts.length] ?? [];
    await pMap(part, ({ pod, finding }) => (hasTime() ? this.post(pod, finding) : undefined), { concurrency: 8 });
  }

  private async post({ name, namespace, uid }: WaitingPod, finding: Finding): Promise<void> {
    const { kube, clock, log } = this.runtime;
    const { reason, message } = finding;
    const about = { kind: 'Pod', name, namespace, uid } as const;
    const event = { about, reason, message: plain(message), warning: traitsOf(finding).action === 'hold' };
    const isPosted = (await bestEffort(log, 'post an Event', postEvent(kube, event, clock.now()))) !== undefined;
    if (isPosted) this.told.set(uid, { message, at: clock.now() });
  }
}

function statusOf({ claim, state, nodes, finding, hasStarted }: ClaimReport, now: number): ClaimStatus {
  const { generation, spec, status: before } = claim;
  const shared = { reason: finding.reason, message: plain(finding.message), observedGeneration: generation };
  // An idle `OnDemand` claim is ready for its first pod. A `start: Now` claim is ready only with its nodes.
  const status = state === 'Ready' || (state === 'Idle' && spec?.start === 'OnDemand') ? 'True' : 'False';
  const lastTransitionTime =
    before?.conditions?.find((each) => each.status === status)?.lastTransitionTime ?? timestamp(now);
  return {
    ...shared,
    state,
    nodes,
    observedAt: timestamp(changedAt(claim, now)),
    startedGeneration: hasStarted ? generation : before?.startedGeneration,
    conditions: [{ type: 'Ready', status, ...shared, lastTransitionTime }],
  };
}

export async function updateClaims(
  { kube, clock }: Runtime,
  reports: readonly ClaimReport[],
  deadline: number,
  errors: unknown[],
): Promise<void> {
  const hasTime = budgetOf(clock, deadline, EVENT_BUDGET);
  const update = async (report: ClaimReport): Promise<undefined> => {
    const status = statusOf(report, clock.now());
    if (hasTime() && !sameData(status, report.claim.status)) await writeClaimStatus(kube, report.claim, status);
  };
  await pMap(reports, (report) => attempt(() => update(report), errors), { concurrency: 8 });
}

export async function publishDecisions(
  { bus, log, config }: Runtime,
  decisions: readonly PoolDecision[],
): Promise<void> {
  const details = decisions.map((decision) => ({ ...decision, cluster: config.cluster, dryRun: config.dryRun }));
  for (const detail of details) log.info('Pool decision', detail);
  await bestEffort(
    log,
    'publish decisions',
    bus.publish(details.map((detail) => ({ 'detail-type': POOL_DECISION, detail }))),
  );
}
