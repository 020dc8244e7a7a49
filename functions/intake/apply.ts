import { updateNode } from '../../shared/kube/api.js';
import { postEvent } from '../../shared/kube/events.js';
import type { NodeView } from '../../shared/kube/node.js';
import { REPORTS_ANNOTATION } from '../../shared/names/keys.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import type { Addressed } from '../../shared/signals/reading.js';
import { modeOfReport } from '../../shared/state/reports.js';
import type { EventPlan } from './event-plan.js';
import type { FindNode } from './node-finder.js';
import { planEvent } from './plan.js';

export type IntakeRuntime = Pick<Runtime, 'config' | 'clock' | 'log' | 'emit' | 'kube' | 'bus'>;

/** The reaper should be woken, because a node's reports have changed. */
export interface WakeRequest {
  /** The node, if it has a Spot warning. */
  spotNode?: string;
}

async function announceDryRun(runtime: IntakeRuntime, report: Addressed, node: NodeView): Promise<EventPlan> {
  const { config, clock, log, kube } = runtime;
  const { edit, ignored = 'dry run', wakesReaper } = planEvent(report, node);
  if (edit && wakesReaper && report.signal !== 'gate') {
    const asked = modeOfReport(report, config.removal, config.health);
    const message = `Dry run: would record ${report.reason} from ${report.source}${report.healthy ? '' : `, for mode ${asked}`}`;
    const about = { kind: 'Node', name: node.name, uid: node.uid } as const;
    const notice = { about, reason: 'Reported', message, warning: false };
    await bestEffort(log, 'post an Event', postEvent(kube, notice, clock.now()));
  }
  return { ignored };
}

async function write({ kube, log, emit }: IntakeRuntime, report: Addressed, node: NodeView): Promise<EventPlan> {
  let plan: EventPlan = {};
  await updateNode(kube, node, (fresh) => {
    plan = planEvent(report, fresh);
    return plan.edit;
  });
  if (plan.fault) {
    const found = node.annotations[REPORTS_ANNOTATION];
    log.error('A Spot warning met faulty reports', { node: node.name, fault: plan.fault, found });
    emit({ FaultyRecords: 1 });
  }
  return plan;
}

/** Stores a report, or a gate's answer, on its node. */
export async function recordEvent(
  runtime: IntakeRuntime,
  findNode: FindNode,
  report: Addressed,
): Promise<WakeRequest | undefined> {
  const { config, log } = runtime;
  // The reaper sees a waiting hook in Auto Scaling itself.
  if (report.signal === 'hook') return {};

  const node = await findNode(report);
  const { ignored, wakesReaper }: EventPlan = node
    ? await (config.dryRun ? announceDryRun : write)(runtime, report, node)
    : { ignored: 'no node of this cluster matches: it is gone, or belongs elsewhere' };
  const what = report.signal === 'gate' ? 'Answer' : 'Report';
  if (ignored) log.info(`${what} ignored`, { ...report, ignored });
  else log.info(`${what} recorded`, { ...report, node: node?.name });
  if (!wakesReaper) return undefined;
  return report.signal === 'spot' ? { spotNode: node?.name } : {};
}
