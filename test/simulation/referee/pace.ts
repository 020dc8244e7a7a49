import { isReady } from '../../../sandbox/cluster/matching.js';
import { MINUTE } from '../../../shared/basics/time.js';
import { evicts } from './requests.js';
import { isEnding, sizeOf, type View } from './view.js';

const machinesOf = (group) => group.instances ?? group.machines;

/**
 * Because of us, a group's Ready nodes never fall more than `maxInFlight` + 1 below what it had or now wants.
 * A node is down from its first eviction. One that fails by itself, or that AWS takes, lowers what the group had.
 */
export class PaceCheck {
  /** By machine: a test for whether it is still down because of us. */
  private readonly down = new Map<any, () => boolean>();
  /** By group: the machines that served at the last look, how many it had, and its largest size. */
  private readonly levels = new Map();

  constructor(private readonly view: View) {}

  evicted({ spec: { nodeName } }, _call, isAccepted) {
    const machine = this.view.world.instanceOf(nodeName);
    const goesOn = () => evicts(this.view.wishFor(machine)) && this.view.node(nodeName)?.spec.unschedulable;
    if (isAccepted && machine && !this.down.has(machine) && goesOn()) this.takeDown(machine, goesOn);
  }

  terminated(machine) {
    this.takeDown(machine, () => true);
  }

  rebooted(machine) {
    const backAt = this.view.now() + machine.group.rebootTime;
    this.takeDown(machine, () => this.view.now() < backAt);
  }

  enteredStandby(machine) {
    const isKept = () => this.view.wishFor(machine).remedies.includes('quarantine');
    if (isKept() && this.view.runningOn(machine.nodeName).length === 0) this.takeDown(machine, isKept);
  }

  /** Only the ledger knew that the nodes which have gone were our doing. A removal under way is on its node too. */
  deleted(name) {
    if (name === 'ledger') this.countAfresh();
  }

  /** `resume` is a person's order to go on without the nodes that have gone. */
  resumed() {
    this.countAfresh();
  }

  requestChanged() {
    this.ticked();
  }

  ticked() {
    const { autoScaling, karpenter } = this.view.world;
    for (const [machine, isDown] of this.down) if (isEnding(machine) || !isDown()) this.down.delete(machine);
    for (const group of [...autoScaling.groups, ...karpenter.pools]) this.measure(group);
  }

  private countAfresh() {
    for (const [group, level] of this.levels) {
      const underWay = [...this.down.keys()].filter((machine) => machine.group === group && !isEnding(machine));
      level.had = Math.min(level.had, level.serving.length + underWay.length);
    }
  }

  private measure(group) {
    const { view } = this;
    const { serving: before = [], had = 0, largest = 0 } = this.levels.get(group) ?? {};
    const serving = machinesOf(group).filter((machine) => {
      const node = view.node(machine.nodeName);
      return node && isReady(node) && !isEnding(machine) && !this.down.has(machine);
    });
    const lostByThemselves = before.filter((machine) => !serving.includes(machine)).length;
    const wants = group.instances ? sizeOf(group) : group.machines.length;
    // A node in Standby and its replacement fill one place.
    const inService = serving.filter(({ state }) => !state?.endsWith('Standby'));
    const level = {
      serving,
      had: Math.min(wants, Math.max(had - lostByThemselves, inService.length)),
      largest: Math.max(largest, wants),
    };
    this.levels.set(group, level);
    return level;
  }

  private takeDown(machine, isDown) {
    const { view } = this;
    const { group, nodeName } = machine;
    const level = this.measure(group);
    const wasServing = level.serving.includes(machine);
    this.down.set(machine, isDown);
    if (!wasServing || view.wishFor(machine).isUrgent) return;
    level.serving = level.serving.filter((each) => each !== machine);
    const { maxInFlight } = view.world.config.removal;
    const limit = maxInFlight === '10%' ? Math.ceil(level.largest / 10) : maxInFlight;
    const fall = level.had - level.serving.length;
    const what = `with ${nodeName}, the Ready nodes of ${group.name} fell ${fall} below what it had`;
    view.require(fall <= limit + 1, what, { ConfigMapDeleted: view.now() - view.lostAt.ledger < 10 * MINUTE });
  }
}
