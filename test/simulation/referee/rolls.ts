import { taintOf } from '../../../sandbox/cluster/matching.js';
import { isEnding, NEVER, type View } from './view.js';

/** The name of a roll's requests. */
export const ROLL = 'roll';

export const isRoll = ({ name }) => name === ROLL;

const statusOf = ({ metadata }) => metadata.annotations?.['node-medic/status'] ?? '';

/** A roll never trips the outage guard, never keeps a repair waiting, and cordons no more nodes than it has slots. */
export class RollsCheck {
  constructor(private readonly view: View) {}

  cordoned(machine) {
    const { view } = this;
    const { group, nodeName } = machine;
    if (this.wasFaulty(machine)) return;
    // A node that was taken out of the roll is uncordoned in the run that cordons the next, in either order.
    const isOnlyRolled = (each) => !this.wasFaulty(each) && view.requests.standing(each).length > 0;
    const closed = this.askedIn(group).filter(
      (each) => view.cordoned.has(each) && !isEnding(each) && isOnlyRolled(each),
    );
    const { maxInFlight } = view.world.config.removal;
    const limit = maxInFlight === '10%' ? Math.ceil((group.instances ?? group.machines).length / 10) : maxInFlight;
    view.require(
      closed.length <= limit,
      `with ${nodeName}, the roll of ${group.name} cordoned more nodes than it has slots`,
      {
        ConfigMapDeleted: view.lostAt.ledger > NEVER,
      },
    );
  }

  /** The status is read only to learn that the product holds a node. Whether it may is judged from the requests. */
  patched(machine, { before, after }) {
    const { view } = this;
    const { group, nodeName } = machine;
    const [was, reason] = [before, after].map((node) => statusOf(node).split(':')[0]);
    if (reason === was || !this.askedIn(group).some((each) => view.requests.of(each).some(isRoll))) return;
    // A condition counts towards an outage before it is a request.
    if (reason === 'Outage' && view.world.config.health.conditions.length === 0) {
      const faulty = view.requests.machines().filter((each) => this.wasFaulty(each));
      view.require(faulty.length > 1, `a roll and one fault tripped the outage guard for ${nodeName}`);
    }
    if (reason === 'MaxInFlight' && taintOf(after, 'node-medic/bad')?.effect === 'NoSchedule') {
      const hasRival = this.askedIn(group).some((each) => each !== machine && this.wasFaulty(each));
      view.require(hasRival, `the only repair in ${group.name}, of ${nodeName}, waits for a roll`, {
        ConfigMapDeleted: view.lostAt.ledger > NEVER,
      });
    }
  }

  private askedIn = (group): any[] => this.view.requests.machines().filter((machine: any) => machine.group === group);

  private wasFaulty = (machine) => !this.view.requests.of(machine).every(isRoll);
}
