// A slot for which no machine is launched stays taken until the pods that were evicted have found room elsewhere.

import { SECOND, wholeSecond } from '../../../shared/basics/time.js';
import type { PodView } from '../../../shared/kube/pod.js';
import type { Slot } from '../../../shared/state/ledger.js';
import type { UnplacedPod } from '../model/snapshot.js';

/** With more controllers than this, any new pod that lacks room counts. That keeps the ledger small. */
const MOST_CONTROLLERS = 20;
const ANY = '*';
/** A controller takes a moment to make the next pod. */
export const RECREATION_TIME = 5 * SECOND;

/** The end of a UID is enough to tell controllers apart. */
const shortId = (uid: string): string => uid.slice(-8);

export function awaitingRoomFor(slot: Slot, pods: readonly PodView[]): Slot {
  const known = slot.controllers ?? [];
  const ids = [...new Set([...known, ...pods.flatMap(({ controller }) => (controller ? shortId(controller) : []))])];
  if (ids.length === 0 || known.includes(ANY)) return slot;
  return { ...slot, controllers: ids.length > MOST_CONTROLLERS ? [ANY] : ids };
}

/** A pod that has taken an evicted one's place, and has no node. */
export function unplacedSuccessor(
  { controllers = [], startedAt }: Slot,
  unplaced: readonly UnplacedPod[],
): UnplacedPod | undefined {
  const isAwaited = (uid: string): boolean => controllers.includes(ANY) || controllers.includes(shortId(uid));
  return unplaced.find(({ controller, createdAt }) => createdAt >= wholeSecond(startedAt) && isAwaited(controller));
}
