import { MINUTE, SECOND, timestamp } from '../../shared/basics/time.js';
import type { Api } from './api.js';
import type { Failure } from './pod-failures.js';
import { pathOf } from './routes.js';
import type { Pod } from './types.js';

const FIRST_BACK_OFF = 10 * SECOND;
/** The kubelet's spam filter lets this many Events about one pod through, and then one in each `FILTERED_PERIOD`. */
const BURST = 25;
const FILTERED_PERIOD = 5 * MINUTE;

function anEventAbout({ metadata: { name, namespace, uid }, spec }: Pod, now: number, reason: string) {
  const source =
    reason === 'FailedAttachVolume'
      ? { component: 'attachdetach-controller' }
      : { component: 'kubelet', host: spec.nodeName };
  return {
    metadata: { generateName: `${name}.`, namespace },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid },
    source,
    reason,
    count: 1,
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
  };
}

export function announcePull(api: Api, pod: Pod, now: number): Promise<unknown> {
  const event = { ...anEventAbout(pod, now, 'Pulling'), type: 'Normal', message: 'Pulling image "example"' };
  return api.create('events', event);
}

/** The kubelet's tries at a pod that fails in one way, and the one Event that counts them. */
export class Tries {
  /** When the Event is next brought up to date. */
  reportAt: number;
  private count = 0;
  private nextAt: number;
  private eventPath?: string;

  constructor(
    readonly failure: Failure,
    private readonly firstAt: number,
    private readonly skew: number,
  ) {
    this.nextAt = firstAt;
    this.reportAt = firstAt;
  }

  /** The time of the first try after `now`. */
  after(now: number): number {
    while (this.nextAt <= now) this.nextAt += Math.min(FIRST_BACK_OFF * 2 ** this.count++, this.failure.backOff);
    return this.nextAt;
  }

  async report(api: Api, pod: Pod, now: number): Promise<void> {
    const nextAt = this.after(now);
    this.reportAt = this.count < BURST ? nextAt : now + FILTERED_PERIOD;
    const latest = { count: this.count, lastTimestamp: timestamp(now + this.skew) };
    if (this.eventPath && (await api.patch(this.eventPath, latest))) return;
    const { event: reason, message } = this.failure;
    const event = { ...anEventAbout(pod, this.firstAt + this.skew, reason), ...latest, type: 'Warning', message };
    this.eventPath = pathOf('events', pod.metadata.namespace, (await api.create('events', event))?.metadata.name);
  }
}
