import { DAY } from '../../../shared/basics/time.js';
import type { Group } from '../../../shared/machines/group.js';
import type { Ledger } from '../../../shared/state/ledger.js';

type Notes = NonNullable<Ledger['surplus']>;

/**
 * A machine that leaves Standby makes its group one larger. The next surge there uses that node as its replacement,
 * or a flapping signal would grow the group without end.
 */
export class Surplus {
  private readonly notes: Map<string, Notes[string]>;
  /** Each group's size once this plan has been carried out. */
  private readonly sizes = new Map<Group, number>();

  constructor(
    ledger: Ledger,
    private readonly now: number,
  ) {
    this.notes = new Map(Object.entries(ledger.surplus ?? {}).filter(([, { at }]) => now - at < DAY));
  }

  add(group: Group): void {
    this.change(group, 1);
  }

  /** Gives whether the group had a node to spare. */
  take(group: Group): boolean {
    const hasOne = this.countIn(group) > 0;
    if (hasOne) this.change(group, -1);
    return hasOne;
  }

  toLedger(): Ledger['surplus'] {
    const notes = [...this.notes].filter(([, { count }]) => count > 0);
    return notes.length > 0 ? Object.fromEntries(notes) : undefined;
  }

  private sizeOf(group: Group): number {
    return this.sizes.get(group) ?? group.desired;
  }

  /** A group that someone has resized since has the size that they want. */
  private countIn(group: Group): number {
    const note = this.notes.get(group.id);
    return note?.size === this.sizeOf(group) ? note.count : 0;
  }

  private change(group: Group, by: number): void {
    const note = { count: this.countIn(group) + by, size: this.sizeOf(group) + by, at: this.now };
    this.notes.set(group.id, note);
    this.sizes.set(group, note.size);
  }
}
