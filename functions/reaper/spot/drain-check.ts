import { rulesOf } from '../../../shared/config/policy.js';
import { getNode } from '../../../shared/kube/api.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { type Group, machineOf } from '../../../shared/machines/group.js';
import type { Runtime } from '../../../shared/run/runtime.js';
import { controlsStore, withoutEndedPauses } from '../../../shared/state/controls.js';
import { BLANK_LEDGER, type Ledger, ledgerStore } from '../../../shared/state/ledger.js';
import { UnreadableError } from '../../../shared/state/stored.js';
import { mayDrainAnyGroup, mayDrainGroup, spotWarningOf, type Warned } from './plan.js';

const unlessUnreadable = <Value>(reading: Promise<Value>): Promise<Value | undefined> =>
  reading.catch((error: unknown) => {
    if (error instanceof UnreadableError) return undefined;
    throw error;
  });

/** The Spot path's check before it cordons and before each batch of evictions. */
export class SpotDrainCheck {
  private groups?: Promise<Group[]>;

  constructor(private readonly runtime: Runtime) {}

  /** The node as it is now, if its warning stands and no pause or policy is against draining it. */
  async check(name: string): Promise<Warned | undefined> {
    const { kube, config } = this.runtime;
    const [node, ledger] = await Promise.all([getNode(kube, name), this.readLedger()]);
    const warning = node && spotWarningOf(node);
    if (!node || !warning) return undefined;
    if (mayDrainAnyGroup(config, ledger)) return { node, warning };
    const group = await this.groupOf(node);
    return group && mayDrainGroup(config, ledger, group) ? { node, warning } : undefined;
  }

  /** A damaged ledger pauses nothing, since the machine goes anyway. */
  private async readLedger(): Promise<Ledger> {
    const { kube, clock } = this.runtime;
    const ledger = (await unlessUnreadable(ledgerStore(kube).read())) ?? BLANK_LEDGER;
    const controls = ledger.pauses.length > 0 ? await unlessUnreadable(controlsStore(kube).read()) : undefined;
    return controls ? withoutEndedPauses(ledger, controls, clock.now()) : ledger;
  }

  private async groupOf(node: NodeView): Promise<Group | undefined> {
    const { autoScaling, nodegroups, config } = this.runtime;
    this.groups ??= autoScaling.clusterGroups();
    const group = (await this.groups).find((each) => machineOf(each, node));
    return group && !rulesOf(config, group).known ? nodegroups.describe(group) : group;
  }
}
