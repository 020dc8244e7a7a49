import pMap from 'p-map';
import { plain } from '../../../shared/basics/text.js';
import { postEvent } from '../../../shared/kube/events.js';
import type { PodView } from '../../../shared/kube/pod.js';
import { NOTE_ANNOTATION } from '../../../shared/names/keys.js';
import { bestEffort, type Runtime } from '../../../shared/run/runtime.js';
import { isPlanned } from '../../../shared/state/reports.js';
import type { NodeState } from '../model/node-state.js';
import { foreignMarks } from '../model/node-state.js';
import { describeReports } from '../signals/report-status.js';

/** Enough for the owner of every job on a node to hear of it. */
const MOST_PODS = 30;

const NEWS = {
  keepsNode: { reason: 'NodeWaiting', words: 'It waits for this pod to end or to move.' },
  forced: { reason: 'NodeForced', words: 'Its mode is force, so this pod is deleted, past any disruption budget.' },
};

/** An Event on each pod, for an owner who cannot see nodes. The same words make the same Event, so it is said once. */
export async function tellPods(
  { kube, clock, log }: Runtime,
  state: NodeState,
  pods: readonly PodView[],
  news: keyof typeof NEWS,
): Promise<void> {
  const { node, reports } = state;
  const note = node.annotations[NOTE_ANNOTATION];
  const byHand = note ? `by hand: ${note}` : 'by hand';
  const cause =
    foreignMarks(state).length > 0 || reports.length === 0 ? byHand : `for ${describeReports(reports.slice(0, 1))}`;
  const { reason, words } = NEWS[news];
  const isPlannedWork = reports.length > 0 && reports.every(isPlanned) && foreignMarks(state).length === 0;
  const message = plain(
    `Node ${node.name} ${isPlannedWork ? 'is being replaced' : 'is marked as bad'}, ${cause}. ${words}`,
  );
  const tell = ({ name, namespace, uid }: PodView): Promise<unknown> => {
    const event = {
      about: { kind: 'Pod', name, namespace, uid } as const,
      reason,
      message,
      warning: news === 'forced',
    };
    return bestEffort(log, 'post an Event', postEvent(kube, event, clock.now()));
  };
  await pMap(pods.slice(0, MOST_PODS), tell, { concurrency: 4 });
}
