import { setMaxListeners } from 'node:events';
import type { Node, Pod } from 'kubernetes-types/core/v1.js';
import { messageOf } from '../basics/errors.js';
import { SECOND } from '../basics/time.js';
import { NODES, podsPath } from '../kube/api.js';
import type { WatchEvent, WatchStart } from '../kube/client.js';
import { type NodeView, viewNode } from '../kube/node.js';
import type { Runtime } from './runtime.js';

/** Changes since a list, of which some end a wait. */
export interface Watch extends WatchStart {
  path: string;
  matters(event: WatchEvent): boolean;
}

/** When a run wants to look again. */
export interface NextPass {
  at: number;
  /** Look sooner if one of these sees a change that matters. */
  watches?: Watch[];
}

export const nodeWatch = (resourceVersion: string, matters: (node: NodeView, isGone: boolean) => boolean): Watch => ({
  path: NODES,
  resourceVersion,
  matters: ({ type, object }) => matters(viewNode(object as Node), type === 'DELETED'),
});

/** A pod that stops fitting the selector counts as gone. */
export const podWatch = (start: WatchStart, matters: (pod: Pod, isGone: boolean) => boolean): Watch => ({
  ...start,
  path: podsPath(),
  matters: ({ type, object }) => matters(object as Pod, type === 'DELETED'),
});

const WAKE_POLL = SECOND;

type Services = Pick<Runtime, 'kube' | 'clock' | 'log'>;

async function follow({ kube, log }: Services, { path, matters, ...start }: Watch, done: AbortController) {
  try {
    for await (const event of kube.watch(path, start, done.signal)) {
      if (event.type === 'ERROR') return;
      if (matters(event)) return done.abort();
    }
  } catch (error) {
    // A watch only shortens the wait for the next pass.
    if (!done.signal.aborted) log.warn('A watch broke', { path, error: messageOf(error) });
  }
}

/** Waits until the next pass is due, a watch sees a change, or someone has left a wake. */
export async function waitFor(services: Services, next: NextPass, isWoken: () => Promise<boolean>): Promise<void> {
  const { clock } = services;
  const { at, watches = [] } = next;
  if (at <= clock.now()) return;
  const done = new AbortController();
  setMaxListeners(0, done.signal);
  const following = watches.map((watch) => follow(services, watch, done));
  try {
    do {
      await clock.sleep(Math.min(at - clock.now(), WAKE_POLL), done.signal);
    } while (!done.signal.aborted && clock.now() < at && !(await isWoken()));
  } finally {
    done.abort();
    await Promise.all(following);
  }
}
