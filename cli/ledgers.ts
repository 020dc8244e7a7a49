// The two ledgers, for commands that must work when one of them is in a bad state.
import { formatDuration, MINUTE } from '../shared/basics/time.js';
import type { KubeClient } from '../shared/kube/client.js';
import { NAMESPACE, POOLS_LEDGER, REAPER_LEDGER } from '../shared/names/keys.js';
import { BLANK_LEDGER, type Ledger, ledgerStore } from '../shared/state/ledger.js';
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
  /** Blank if the ledger cannot be read. */
  value: Value;
  fault?: Fault;
}

async function inspect<Value extends Lockable>(
  store: Store<Value>,
  name: string,
  blank: Value,
  now: number,
): Promise<Inspection<Value>> {
  try {
    const value = await store.read();
    const heldFor = (value.lock?.until ?? now) - now;
    if (heldFor <= LONGEST_LOCK) return { value };
    const message = `The lock in ConfigMap ${NAMESPACE}/${name} is dated ${formatDuration(heldFor)} ahead, so a wrong clock or a person wrote it. It can keep every sweep from running.`;
    const fault = { kind: 'stuckLock', message, fix: 'To remove the lock: node-medic repair' } as const;
    return { value: { ...value, lock: undefined }, fault };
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

export const BLANK_POOLS: PoolsLedger = { groups: {}, standing: [] };

export const inspectLedger = (kube: KubeClient, now: number): Promise<Inspection<Ledger>> =>
  inspect(ledgerStore(kube), REAPER_LEDGER, BLANK_LEDGER, now);

export const inspectPoolsLedger = (kube: KubeClient, now: number): Promise<Inspection<PoolsLedger>> =>
  inspect(poolsStore(kube), POOLS_LEDGER, BLANK_POOLS, now);
