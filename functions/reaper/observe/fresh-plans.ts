import { sameData } from '../../../shared/basics/collections.js';
import type { Config } from '../../../shared/config/schema.js';
import type { NodeView } from '../../../shared/kube/node.js';
import type { ClusterConfig } from '../../../shared/run/runtime.js';
import type { Ledger } from '../../../shared/state/ledger.js';
import type { Lock } from '../../../shared/state/lock.js';
import type { NodePlan } from '../model/node-plan.js';
import { appliesRemedy, removesPods } from '../model/node-plan.js';
import type { Plan } from '../plan/plan.js';
import { planRemovals } from '../plan/plan.js';
import type { Observation, Observer, Scope } from './observer.js';

export interface Planned {
  plan: Plan;
  snapshot: Observation;
}

const restsOnPods = ({ step }: NodePlan): boolean => removesPods(step) || appliesRemedy(step);

const keepsLedger = ({ plan, snapshot }: Planned): boolean => sameData(plan.ledger, snapshot.ledger);

/** The plan gives or frees a slot, or changes a group. Evicting and waiting do neither. */
const restsOnGroups = (planned: Planned): boolean =>
  !keepsLedger(planned) ||
  planned.plan.nodes.some(({ step }) => step && !removesPods(step)) ||
  planned.plan.machineSteps.some(({ kind }) => kind !== 'heartbeat');

/** Which workloads matter shows only in a plan, so the plan is made again until it lacks none. */
export async function planWithWorkloads(observer: Observer, snapshot: Observation, config: Config): Promise<Planned> {
  const plan = planRemovals(snapshot, config);
  if (plan.unreadWorkloads.length === 0) return { plan, snapshot };
  return planWithWorkloads(observer, await observer.withWorkloads(snapshot, plan.unreadWorkloads), config);
}

/** Makes plans that are safe to carry out. A pass may look at old facts, but no step may rest on them. */
export class FreshPlanner {
  constructor(
    private readonly config: ClusterConfig,
    private readonly observer: Observer,
    private readonly lock: Lock<Ledger>,
  ) {}

  async planAll(scope: Omit<Scope, 'readLedger'>): Promise<Planned> {
    const observed = await this.observer.observe({
      ...scope,
      readLedger: () => this.lock.read(),
      lock: this.config.dryRun ? undefined : this.lock,
    });
    let planned = await this.onFreshFacts(observed);
    if (this.config.dryRun) return planned;
    // Slots are saved before they are used. If someone paused or resumed meanwhile, the plan is made again.
    const { snapshot } = planned;
    await this.lock.update((ledger) => {
      if (ledger !== planned.snapshot.ledger) planned = this.planFor({ ...snapshot, ledger });
      return planned.plan.ledger;
    });
    return planned;
  }

  /** New plans for nodes that changed under theirs, from reading only them. Undefined if the ledger must change. */
  async planAgain(earlier: Observation, changed: readonly NodeView[]): Promise<Planned | undefined> {
    const [fresher, ledger] = await Promise.all([this.observer.withFreshNodes(earlier, changed), this.lock.read()]);
    const planned = await this.onFreshFacts({ ...fresher, ledger });
    if (!keepsLedger(planned)) return undefined;
    const uids = new Set(changed.map(({ uid }) => uid));
    const nodes = planned.plan.nodes.filter(({ state }) => uids.has(state.node.uid));
    return { ...planned, plan: { ...planned.plan, nodes, machineSteps: [] } };
  }

  private async onFreshFacts(observed: Observation): Promise<Planned> {
    const { observer } = this;
    const planned = await planWithWorkloads(observer, observed, this.config);
    const { snapshot } = planned;
    if (snapshot.hasOldGroups && restsOnGroups(planned))
      return this.onFreshFacts(await observer.withFreshGroups(snapshot));
    const acting = planned.plan.nodes.filter(restsOnPods).map(({ state }) => state.node);
    const stale = acting.filter((node) => !observer.pods.isFresh(node));
    return stale.length > 0 ? this.onFreshFacts(await observer.withFreshPods(snapshot, stale)) : planned;
  }

  private planFor(snapshot: Observation): Planned {
    return { plan: planRemovals(snapshot, this.config), snapshot };
  }
}
