import { isAsked, type Wish } from './requests.js';
import type { View } from './view.js';

const asksFor = (name) => (request) => request.remedy === name && !request.isBegun;

/** A machine is rebooted once for each request, and one that is to be rebooted or kept is not terminated early. */
export class RemediesCheck {
  /** The machines whose gate after the reboot was answered with `failed`. */
  private readonly failedChecks = new Set();

  constructor(private readonly view: View) {}

  rebooted(machine, call) {
    const { view } = this;
    const { nodeName, reboots } = machine;
    const allows = ({ remedies }) => remedies.includes('reboot');
    view.requireWish(call, machine, allows, `${nodeName} was rebooted though nobody asked for that`);
    const requests = view.requests.of(machine).filter(asksFor('reboot'));
    view.require(reboots.length < requests.length, `${nodeName} was rebooted twice for one request`);
    this.begin(machine, 'reboot');
  }

  failedItsCheck(machine) {
    this.failedChecks.add(machine);
  }

  enteredStandby(machine) {
    this.begin(machine, 'quarantine');
  }

  /** A machine that is in Standby already enters quarantine with no call. */
  patched(machine) {
    if (machine.state?.endsWith('Standby') && this.isEmpty(machine)) this.begin(machine, 'quarantine');
  }

  /** A remedy is recorded before its call, so it may have begun though the call never came. */
  interrupted() {
    for (const machine of this.view.requests.machines().filter((each) => this.isEmpty(each)))
      for (const remedy of ['reboot', 'quarantine']) this.begin(machine, remedy, 'RemedyInDoubt');
  }

  /** The remedy is over, and a reboot has served the reports that asked for it. */
  uncordoned(machine) {
    const lastReboot = machine.reboots.at(-1);
    const isServed = ({ remedy, isHeard, from }) => remedy === 'reboot' && isHeard && from <= lastReboot;
    this.view.requests.end(machine, (request) => request.isBegun || request.excuse || isServed(request));
    const cameInReboot = ({ time }) => time < lastReboot + machine.group.rebootTime;
    for (const request of this.view.requests.standing(machine).filter(cameInReboot)) request.mayBeAnswered = true;
  }

  terminated(machine, call) {
    const { view } = this;
    const { nodeName, group } = machine;
    if (group.name === 'pool' && this.endsAsIdle(machine, call)) return view.tell('endedAsIdle', machine);
    const what = isAsked(view.wishFor(machine)) ? 'is to be rebooted or kept' : 'has no mark';
    view.requireWish(
      call,
      machine,
      (each) => this.mayEnd(machine, each),
      `${nodeName} was terminated though it ${what}`,
    );
  }

  /** Whether only idleness can explain the end of a pool's machine. PoolsCheck judges that. */
  private endsAsIdle(machine, call) {
    const { view } = this;
    const wish: any = view.lastLook(call, 'node', machine.nodeName) ?? view.wishFor(machine);
    if (machine.decrements === 1) return wish.isUncertain ? !this.mayEnd(machine, wish) : !isAsked(wish);
    return !isAsked(wish) && !isAsked(view.requests.wishFor(machine, { excuse: 'RemedyInDoubt' }));
  }

  private mayEnd(machine, { remedies, isByPerson }: Wish) {
    const { quarantine, reboot, onTimeout } = this.view.world.config.removal;
    const ageOf = (remedy) => this.view.requests.ageOfFirst(machine, asksFor(remedy));
    const isOver = ageOf('reboot') > reboot.timeout || this.failedChecks.has(machine);
    const hasFailed = isOver && (!isByPerson || onTimeout === 'escalate');
    const isUsedUp = !isByPerson && machine.reboots.length >= reboot.maxPerDay;
    const ends = { replace: true, reboot: hasFailed || isUsedUp, quarantine: ageOf('quarantine') >= quarantine.for };
    return remedies.some((remedy) => ends[remedy]);
  }

  private isEmpty({ nodeName }) {
    const isKept = ({ status, spec }) => status.phase === 'Running' && !spec.tolerations.some(({ key }) => !key);
    return this.view.node(nodeName)?.spec.unschedulable && !this.view.runningOn(nodeName).some(isKept);
  }

  /** From here on the remedy goes on, even if its report is withdrawn or muted. */
  private begin(machine, remedy, excuse?) {
    const { requests } = this.view;
    const standing = requests.standing(machine).filter((request) => request.remedy === remedy);
    if (standing.some((request) => request.isBegun && (excuse || !request.excuse))) return;
    const asking = standing[0] ?? requests.of(machine).findLast(asksFor(remedy));
    if (asking?.by !== 'source' || (standing.length === 0 && (excuse || machine.state !== 'InService'))) return;
    requests.add(machine, { by: 'source', name: asking.name, mode: asking.mode, remedy, isBegun: true, excuse });
  }
}
