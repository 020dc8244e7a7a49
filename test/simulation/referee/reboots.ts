import { isReady } from '../../../sandbox/cluster/matching.js';
import { LOAD_BALANCER_EXCLUSION_LABEL } from '../../../shared/names/keys.js';
import { marksOn } from '../features/marks.js';
import { NEVER, type View } from './view.js';

const bootIdOf = (node) => node?.status.nodeInfo?.bootID;

/** No node with a fault leaves its reboot, unless a person takes its mark off. */
export class RebootsCheck {
  /** By machine: its node's boot id at the call. */
  private readonly rebooting = new Map<object, string>();
  /** By machine: the last time at which its conditions may have been dismissed. */
  private readonly unmarkedAt = new Map<object, number>();
  /** By instance id and source. */
  private readonly withdrawnAt = new Map<string, number>();

  constructor(private readonly view: View) {}

  rebooted(machine) {
    this.rebooting.set(machine, bootIdOf(this.view.node(machine.nodeName)));
  }

  reportSent({ source, detail, time, 'detail-type': type }) {
    if (type === 'Node Healthy') this.withdrawnAt.set(`${detail.instanceId} ${source}`, Date.parse(time));
  }

  patched(machine, { before, after }, call) {
    const { view } = this;
    const [wasMarked, isMarked] = [before, after].map((node) => marksOn(view.world, node).length > 0);
    if (call.who !== 'reaper') return;
    if (!wasMarked && !isMarked) this.unmarkedAt.set(machine, view.now());
    if (!this.rebooting.has(machine)) return;
    const isBack = isReady(before) && bootIdOf(before) !== this.rebooting.get(machine);
    const fault = isBack ? this.faultOf(machine, before) : 'it is not back';
    if (isBack && fault && isMarked) view.tell('keptForFault', machine);
    // A node whose mark a person took off may stay cordoned, and be marked again, within the same reboot.
    const isReleased = !isMarked && (wasMarked || !(LOAD_BALANCER_EXCLUSION_LABEL in after.metadata.labels));
    if (!isReleased) return;
    this.rebooting.delete(machine);
    if (!wasMarked) return;
    view.require(!fault, `${machine.nodeName} left its reboot though ${fault}`);
    view.tell('leftReboot', machine, call);
  }

  private faultOf(machine, { status: { conditions } }) {
    const { world, requests } = this.view;
    const changedAt = (condition) => Date.parse(condition.lastTransitionTime);
    const bad = conditions.find(
      (condition) =>
        changedAt(condition) > (this.unmarkedAt.get(machine) ?? NEVER) &&
        world.config.health.conditions.some(
          ({ type, status }) => type === condition.type && status.includes(condition.status),
        ),
    );
    if (bad) return `${bad.type} is bad`;
    const readyAt = changedAt(conditions.find(({ type }) => type === 'Ready'));
    const isNew = ({ name, time, isHeard }) =>
      isHeard &&
      time >= readyAt &&
      time > (this.withdrawnAt.get(`${machine.id} ${name}`) ?? NEVER) &&
      !requests.mutes.has(name);
    const report = readyAt > machine.reboots.at(-1) && requests.standing(machine).find(isNew);
    return report ? `${report.name} has reported it since` : undefined;
  }
}
