import { updateNode } from '../../shared/kube/api.js';
import { postEvent } from '../../shared/kube/events.js';
import { bestEffort, type Runtime } from '../../shared/run/runtime.js';
import type { AddressedReport } from '../../shared/signals/reading.js';
import { modeOfReport } from '../../shared/state/reports.js';
import type { FindNode } from './node-finder.js';
import { planNote } from './plan.js';

export type IntakeRuntime = Pick<Runtime, 'config' | 'clock' | 'log' | 'kube' | 'bus'>;

/** Notes a report on its node. Gives whether the reaper has something new to look at. */
export async function recordReport(
  runtime: IntakeRuntime,
  findNode: FindNode,
  report: AddressedReport,
): Promise<boolean> {
  const { config, clock, log, kube } = runtime;
  // The reaper sees a waiting hook in Auto Scaling itself.
  if (report.signal === 'hook') return true;

  const node = await findNode(report);
  let note = node
    ? planNote(report, node)
    : { ignored: 'no node of this cluster matches: it is gone, or belongs elsewhere' };
  if (node && 'edit' in note && config.dryRun) {
    const asked = modeOfReport(report, config.removal, config.health);
    const message = `Dry run: would record ${report.reason} from ${report.source}${report.healthy ? '' : `, for mode ${asked}`}`;
    const about = { kind: 'Node', name: node.name, uid: node.uid } as const;
    if (note.worthAWake)
      await bestEffort(
        log,
        'post an Event',
        postEvent(kube, { about, reason: 'Reported', message, warning: false }, clock.now()),
      );
    note = { ignored: 'dry run' };
  } else if (node && 'edit' in note) {
    await updateNode(kube, node, (fresh) => {
      note = planNote(report, fresh);
      return 'edit' in note ? note.edit : undefined;
    });
  }
  if ('ignored' in note) log.info('Report ignored', { ...report, ignored: note.ignored });
  else log.info('Report recorded', { ...report, node: node?.name });
  return 'edit' in note && note.worthAWake;
}
