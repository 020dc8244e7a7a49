import { MINUTE } from '../../../shared/basics/time.js';
import type { View } from './view.js';

/** Every machine that we have terminated has exactly one record of that in the history, and no other machine has one. */
export class HistoryCheck {
  private readonly terminatedAt = new Map<string, number>();
  private readonly endedOtherwise = new Set<string>();

  constructor(private readonly view: View) {}

  terminated({ id }) {
    this.terminatedAt.set(id, this.view.now());
  }

  endedByAws({ id }) {
    this.endedOtherwise.add(id);
  }

  over() {
    const { view } = this;
    const recorded = view
      .history()
      .filter(({ outcome }) => outcome === 'terminated')
      .map(({ instanceId }) => instanceId);
    for (const [id, at] of this.terminatedAt) {
      const count = recorded.filter((each) => each === id).length;
      // Window: a record is written up to a lease before its call, and goes with the ConfigMap.
      const wasDeleted = view.lostAt.history > at - MINUTE;
      view.require(count === 1 || (count === 0 && wasDeleted), `the termination of ${id} has ${count} history records`);
    }
    // Window: if AWS ends a machine while our own call for it has no answer, nobody can tell who did it.
    const unfounded = recorded.find((id) => !this.terminatedAt.has(id) && !this.endedOtherwise.has(id));
    view.require(!unfounded, `the history says that ${unfounded} was terminated, and it was not`);
  }
}
