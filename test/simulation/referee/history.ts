import { MINUTE } from '../../../shared/basics/time.js';
import type { View } from './view.js';

export function historyOf({ cluster }) {
  const stored = cluster.get('configmaps', 'history', 'node-medic');
  return stored ? JSON.parse(Object.values<string>(stored.data)[0]).entries : [];
}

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

  consolidated({ id }) {
    this.endedOtherwise.add(id);
  }

  over() {
    const { view } = this;
    const recorded = historyOf(view.world).filter(({ outcome }) => outcome === 'terminated');
    for (const [id, at] of this.terminatedAt) {
      const count = recorded.filter(({ instanceId }) => instanceId === id).length;
      // A record is written up to a lease before its call, and goes with the ConfigMap.
      const ConfigMapDeleted = count === 0 && view.lostAt.history > at - MINUTE;
      view.require(count === 1, `the termination of ${id} has ${count} history records`, { ConfigMapDeleted });
    }
    // A record is written before its call. Once faults stop, none may stay unconfirmed; calm.ts checks that.
    for (const { instanceId: id } of recorded.filter(({ unconfirmed }) => !unconfirmed)) {
      const what = `the history says that we terminated ${id}, and we did not`;
      view.require(this.terminatedAt.has(id), what, { EndedByBoth: this.endedOtherwise.has(id) });
    }
  }
}
