// Our ConfigMaps, for commands that must work when one of them is in a bad state.
import { formatDuration, MINUTE } from '../shared/basics/time.js';
import type { KubeClient } from '../shared/kube/client.js';
import { NAMESPACE, POOLS_LEDGER, REAPER_LEDGER } from '../shared/names/keys.js';
import { BLANK_CONTROLS, type Controls, controlsStore } from '../shared/state/controls.js';
import { BLANK_LEDGER, type Ledger, ledgerStore, type Pause } from '../shared/state/ledger.js';
import type { Lockable } from '../shared/state/lock.js';
import { type PoolsLedger, poolsStore } from '../shared/state/pools.js';
import type { Store } from '../shared/state/store.js';
import { NewerFormatError, UnreadableError } from '../shared/state/stored.js';

/** Longer than any run of any release holds its lock. */
const LONGEST_LOCK = 10 * MINUTE;

export interface Fault {
  kind: 'damaged' | 'newer' | 'stuckLock';
  message: string;
  fix: string;
}

export interface Inspection<Value> {
  /** Blank if it cannot be read. */
  value: Value;
  fault?: Fault;
}

export async function inspect<Value extends object>(store: Store<Value>, blank: Value): Promise<Inspection<Value>> {
  try {
    return { value: await store.read() };
  } catch (error) {
    if (error instanceof NewerFormatError)
      return {
        value: blank,
        fault: { kind: 'newer', message: `${error.message}.`, fix: 'Use the release that wrote it.' },
      };
    if (!(error instanceof UnreadableError)) throw error;
    const message = `${error.message}. Sweeps fail until it is replaced.`;
    const fix = 'To start a new one and keep a copy of it: node-medic repair';
    return { value: blank, fault: { kind: 'damaged', message, fix } };
  }
}

function inspectLock<Value extends Lockable>(read: Inspection<Value>, name: string, now: number): Inspection<Value> {
  const heldFor = (read.value.lock?.until ?? now) - now;
  if (heldFor <= LONGEST_LOCK) return read;
  const message = `The lock in ConfigMap ${NAMESPACE}/${name} is dated ${formatDuration(heldFor)} ahead, so a wrong clock or a person wrote it. It can keep every sweep from running.`;
  const fault = { kind: 'stuckLock', message, fix: 'To remove the lock: node-medic repair' } as const;
  return { value: { ...read.value, lock: undefined }, fault };
}

export const BLANK_POOLS: PoolsLedger = { groups: {}, standing: [] };

export const inspectLedger = async (kube: KubeClient, now: number): Promise<Inspection<Ledger>> =>
  inspectLock(await inspect(ledgerStore(kube), BLANK_LEDGER), REAPER_LEDGER, now);

export const inspectPoolsLedger = async (kube: KubeClient, now: number): Promise<Inspection<PoolsLedger>> =>
  inspectLock(await inspect(poolsStore(kube), BLANK_POOLS), POOLS_LEDGER, now);

export const inspectControls = (kube: KubeClient): Promise<Inspection<Controls>> =>
  inspect(controlsStore(kube), BLANK_CONTROLS);

/** It takes the place of an earlier pause of the same group. */
export const withPause = (ledger: Ledger, pause: Pause): Ledger => ({
  ...ledger,
  pauses: [...ledger.pauses.filter(({ group }) => group !== pause.group), pause],
});
