import pMap from 'p-map';
import { SECOND } from '../../../shared/basics/time.js';
import { foreignManager } from '../../../shared/config/policy.js';
import { getNode, updateNode } from '../../../shared/kube/api.js';
import type { NodeView } from '../../../shared/kube/node.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Lock } from '../../../shared/state/lock.js';
import type { Report } from '../../../shared/state/reports.js';
import { findStuckPods, reportEdit, withReportsNoted } from '../signals/stuck-pods.js';
import { readStuckPodEvidence } from './stuck-pods.js';

/** A run's later passes repeat the check only this often. */
const CHECK_EVERY = 50 * SECOND;

/** Runs `health.stuckPods` before a plan, so that the same pass marks what it finds. */
export class StuckPodCheck {
  private checkedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly runtime: Runtime,
    private readonly failed: (error: unknown) => string,
  ) {}

  /** The nodes with their new reports. With no `lock`, as in a dry run, the reports are written nowhere. */
  async run(nodes: NodeView[], ledger: Ledger, lock?: Lock<Ledger>): Promise<{ nodes: NodeView[]; ledger: Ledger }> {
    const { kube, clock, config } = this.runtime;
    const rule = config.health.stuckPods;
    const now = clock.now();
    if (!rule || now - this.checkedAt < CHECK_EVERY) return { nodes, ledger };
    this.checkedAt = now;
    const ours = nodes.filter((node) => !foreignManager(config, node));
    const known = ledger.stuckPods ?? [];
    // Removals go on even if the evidence cannot be read.
    const evidence = await readStuckPodEvidence(kube, ours, known, rule, now).catch(
      (error: unknown) => void this.failed(error),
    );
    if (!evidence) return { nodes, ledger };
    const { reports, remembered } = findStuckPods(ours, evidence, known, rule, now);
    if (!lock) return { nodes: withReportsNoted(nodes, reports), ledger };

    // The evidence is saved first, or a report could never be withdrawn.
    const saved = await lock.update((current) => ({
      ...current,
      stuckPods: remembered.length > 0 ? remembered : undefined,
    }));
    const written = new Map(
      await pMap(reports, async ([node, report]) => [node, await this.write(node, report)] as const, {
        concurrency: 8,
      }),
    );
    return { nodes: nodes.map((node) => written.get(node) ?? node), ledger: saved };
  }

  private async write(node: NodeView, report: Report): Promise<NodeView | undefined> {
    const { kube, log } = this.runtime;
    try {
      await updateNode(kube, node, (fresh) => reportEdit(fresh, report));
      log.info('Report recorded', { ...report, node: node.name });
      return await getNode(kube, node.name);
    } catch (error) {
      return void this.failed(error);
    }
  }
}
