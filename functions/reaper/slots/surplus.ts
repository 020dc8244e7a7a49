import { DAY } from '../../../shared/basics/time.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { GroupSizes } from '../model/group-sizes.js';

type Notes = NonNullable<Ledger['surplus']>;

/**
 * A machine that leaves Standby makes its group one larger than anyone asked. The next surge in that group uses the
 * spare node as its replacement, or a flapping signal would grow the group without end.
 */
export class Surplus {
  private readonly notes: Map<string, Notes[string]>;

  constructor(
    ledger: Ledger,
    private readonly sizes: GroupSizes,
    private readonly now: number,
  ) {
    this.notes = new Map(Object.entries(ledger.surplus ?? {}).filter(([, { at }]) => now - at < DAY));
  }

  /** Zero if someone has resized the group since, because it then has the size that they want. */
  countIn(group: Group): number {
    const note = this.notes.get(group.id);
    return note?.size === this.sizes.of(group).desired ? note.count : 0;
  }

  /** Call this before `sizes` is told of the change. */
  change(group: Group, by: 1 | -1): void {
    this.notes.set(group.id, {
      count: this.countIn(group) + by,
      size: this.sizes.of(group).desired + by,
      at: this.now,
    });
  }

  toLedger(): Ledger['surplus'] {
    const notes = [...this.notes].filter(([, { count }]) => count > 0);
    return notes.length > 0 ? Object.fromEntries(notes) : undefined;
  }
}
