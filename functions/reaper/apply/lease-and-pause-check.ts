import type { Group } from '../../../shared/machines/group.js';
import { type Ledger, pauseOf } from '../../../shared/state/ledger.js';
import type { Lock } from '../../../shared/state/lock.js';
import { NodeChangedError } from './node-writer.js';

/** The check before every eviction and every write to AWS: the lock is still ours, and nobody has pressed pause. */
export class LeaseAndPauseCheck {
  private reading?: Promise<Ledger>;

  constructor(private readonly lock: Lock<Ledger>) {}

  async assertMayAct(group: Group | undefined): Promise<void> {
    // Nodes that ask at the same moment share one read.
    this.reading ??= this.lock.read().finally(() => {
      this.reading = undefined;
    });
    const ledger = await this.reading;
    if (group && pauseOf(ledger, group)) throw new NodeChangedError('paused');
    this.assertTimeLeft();
  }

  assertTimeLeft(): void {
    this.lock.assertTimeLeft();
  }
}
