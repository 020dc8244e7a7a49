import type { Runtime } from '../../shared/run/runtime.js';
import { type Controls, controlsStore } from '../../shared/state/controls.js';
import { type History, historyStore } from '../../shared/state/history.js';

/** The controls and the history, for the length of one run. */
export class Memory {
  private history?: History;

  constructor(private readonly runtime: Runtime) {}

  /** People change the controls at any time. Only the holder of the lock changes the history. */
  async read(): Promise<{ controls: Controls; history: History }> {
    const { kube } = this.runtime;
    const [controls, history] = await Promise.all([
      controlsStore(kube).read(),
      this.history ?? historyStore(kube).read(),
    ]);
    this.history = history;
    return { controls, history };
  }
}
