// Our ConfigMaps, for commands that must work when one of them is in a bad state.
import { formatDuration } from '../../shared/basics/time.js';
import { VIEWER_ROLE } from '../../shared/install/user-roles.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import type { Advice } from '../../shared/names/commands.js';
import { advise } from '../../shared/names/commands.js';
import { CONTROLS, NAMESPACE, POOLS_LEDGER, REAPER_LEDGER } from '../../shared/names/keys.js';
import { BLANK_CONTROLS, type Controls, controlsStore } from '../../shared/state/controls.js';
import { BLANK_HISTORY, type History, historyStore } from '../../shared/state/history.js';
import { BLANK_LEDGER, type Ledger, ledgerStore } from '../../shared/state/ledger.js';
import { isOverdated, type Lockable } from '../../shared/state/lock.js';
import { BLANK_POOLS, type PoolsLedger, poolsStore } from '../../shared/state/pools.js';
import type { Store } from '../../shared/state/store.js';
import { NewerFormatError, UnreadableError } from '../../shared/state/stored.js';
import { REPLACE_DAMAGED } from '../terminal/hints.js';
import { adviseMedic } from '../terminal/suggestions.js';

export interface Fault {
  kind: 'damaged' | 'newer' | 'stuckLock' | 'forbidden';
  message: string;
  fix: Advice;
}

export interface Inspection<Value> {
  /** Blank if it cannot be read. */
  value: Value;
  fault?: Fault;
}

async function inspect<Value extends object>(store: Store<Value>, blank: Value): Promise<Inspection<Value>> {
  try {
    return { value: await store.read() };
  } catch (error) {
    if (error instanceof NewerFormatError)
      return {
        value: blank,
        fault: { kind: 'newer', message: `${error.message}.`, fix: advise('Use the release that wrote it.') },
      };
    if (!(error instanceof UnreadableError)) throw error;
    const message = `${error.message}. Sweeps fail until it is replaced.`;
    return { value: blank, fault: { kind: 'damaged', message, fix: REPLACE_DAMAGED } };
  }
}

function inspectLock<Value extends Lockable>(read: Inspection<Value>, name: string, now: number): Inspection<Value> {
  if (!isOverdated(read.value, now)) return read;
  const heldFor = (read.value.lock?.until ?? now) - now;
  const message = `The lock in ConfigMap ${NAMESPACE}/${name} is dated ${formatDuration(heldFor)} ahead, so a wrong clock or a person wrote it. The next sweep should cut it short.`;
  const fault = { kind: 'stuckLock', message, fix: adviseMedic('', 'If it stays', 'repair') } as const;
  return { value: { ...read.value, lock: undefined }, fault };
}

export const inspectLedger = async (kube: KubeClient, now: number): Promise<Inspection<Ledger>> =>
  inspectLock(await inspect(ledgerStore(kube), BLANK_LEDGER), REAPER_LEDGER, now);

export const inspectPoolsLedger = async (kube: KubeClient, now: number): Promise<Inspection<PoolsLedger>> =>
  inspectLock(await inspect(poolsStore(kube), BLANK_POOLS), POOLS_LEDGER, now);

/** A role that was written for the first release does not reach this ConfigMap, and still serves its commands. */
export async function inspectControls(kube: KubeClient): Promise<Inspection<Controls>> {
  const message = `You may not read ConfigMap ${NAMESPACE}/${CONTROLS}, so mutes and outages are unknown.`;
  const fault = { kind: 'forbidden', message, fix: advise(`Ask for the role ${VIEWER_ROLE}.`) } as const;
  return (await unlessStatus(inspect(controlsStore(kube), BLANK_CONTROLS), 403)) ?? { value: BLANK_CONTROLS, fault };
}

/** Blank if it is damaged or the user may not read it. The history only adds to what a command can say. */
export const readHistory = async (kube: KubeClient): Promise<History> =>
  (await unlessStatus(inspect(historyStore(kube), BLANK_HISTORY), 403))?.value ?? BLANK_HISTORY;

/** Blank if it is damaged or the user may not read it. To `mark` and `roll` the ledger only adds advice. */
export const readLedger = async (kube: KubeClient, now: number): Promise<Ledger> =>
  (await unlessStatus(inspectLedger(kube, now), 403))?.value ?? BLANK_LEDGER;
