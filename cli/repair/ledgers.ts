import type { KubeClient } from '../../shared/kube/client.js';
import type { Advice } from '../../shared/names/commands.js';
import { CONTROLS, NAMESPACE, POOLS_LEDGER, REAPER_LEDGER } from '../../shared/names/keys.js';
import { BLANK_CONTROLS, controlsStore } from '../../shared/state/controls.js';
import { BLANK_LEDGER, ledgerStore, withPause } from '../../shared/state/ledger.js';
import type { Lockable } from '../../shared/state/lock.js';
import { BLANK_POOLS, poolsStore } from '../../shared/state/pools.js';
import type { Store } from '../../shared/state/store.js';
import { inspectControls, inspectLedger, inspectPoolsLedger } from '../cluster/ledgers.js';
import { adviseMedic } from '../terminal/suggestions.js';

const replaced = (name: string, copy: string): string =>
  `ConfigMap ${NAMESPACE}/${name} was damaged, and is now new. The old one is kept as ${copy}.`;

/** The damaged ledger may have held anyone's pause, so the new one pauses everything. */
export async function replaceDamagedLedger(kube: KubeClient, now: number): Promise<string> {
  const pauses = [{ at: now, reason: 'the ledger was damaged, and earlier pauses are lost' }];
  const copy = await ledgerStore(kube).replaceDamaged({ ...BLANK_LEDGER, pauses });
  return `${replaced(REAPER_LEDGER, copy)} Its pauses are lost, so every group is now paused.`;
}

/** A lost mute may have been all that kept nodes from a broken checker, so everything is paused first. */
async function replaceDamagedControls(kube: KubeClient, now: number): Promise<Advice> {
  const pause = { at: now, reason: 'the controls were damaged, and earlier mutes are lost' };
  await ledgerStore(kube).update((current) => withPause(current, pause));
  const copy = await controlsStore(kube).replaceDamaged(BLANK_CONTROLS);
  const text = `${replaced(CONTROLS, copy)} Its mutes are lost, so every group is now paused.`;
  return adviseMedic(text, 'To go on', 'resume', '--keep-groups');
}

async function removeLock<Value extends Lockable>(store: Store<Value>, name: string): Promise<string> {
  await store.update((current) => ({ ...current, lock: undefined }));
  return `Removed the lock from ConfigMap ${NAMESPACE}/${name}.`;
}

/** Gives a sentence for each thing done. */
export async function repairLedgers(kube: KubeClient, now: number): Promise<(string | Advice)[]> {
  const { fault: ofReaper } = await inspectLedger(kube, now);
  const { fault: ofPools } = await inspectPoolsLedger(kube, now);
  const { fault: ofControls } = await inspectControls(kube);
  const newer = [ofReaper, ofPools, ofControls].find((fault) => fault?.kind === 'newer');
  if (newer) throw new Error(newer.message);

  const changes: (string | Advice)[] = [];
  if (ofPools?.kind === 'stuckLock') changes.push(await removeLock(poolsStore(kube), POOLS_LEDGER));
  if (ofPools?.kind === 'damaged')
    changes.push(replaced(POOLS_LEDGER, await poolsStore(kube).replaceDamaged(BLANK_POOLS)));
  if (ofReaper?.kind === 'stuckLock') changes.push(await removeLock(ledgerStore(kube), REAPER_LEDGER));
  if (ofReaper?.kind === 'damaged')
    changes.push(adviseMedic(await replaceDamagedLedger(kube, now), 'To go on', 'resume'));
  if (ofControls?.kind === 'damaged') changes.push(await replaceDamagedControls(kube, now));
  return changes;
}
