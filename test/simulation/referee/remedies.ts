import { taintOf } from '../../../sandbox/cluster/matching.js';
import { asksFor, BAD, type View } from './view.js';

/** A machine is rebooted once for each request, and one that is to be rebooted or kept is not terminated early. */
export class RemediesCheck {
  /** By machine. */
  private readonly rebootRequests = new Map();
  private readonly quarantineAskedAt = new Map();

  constructor(private readonly view: View) {}

  asked(machine, what) {
    if (what.includes('reboot')) this.rebootRequests.set(machine, (this.rebootRequests.get(machine) ?? 0) + 1);
    if (what.includes('quarantine') && !this.quarantineAskedAt.has(machine))
      this.quarantineAskedAt.set(machine, this.view.now());
  }

  rebooted(machine, call) {
    const { nodeName, reboots } = machine;
    const isAskedFor = this.view.authorises(call, nodeName, (node) => asksFor(node, 'reboot'));
    this.view.require(isAskedFor, `${nodeName} was rebooted with no mark that asks for it`);
    const isRepeat = reboots.length >= (this.rebootRequests.get(machine) ?? 0);
    this.view.require(!isRepeat, `${nodeName} was rebooted twice for one request`);
  }

  terminated(machine, call) {
    const { view } = this;
    const isKeptEnough = view.now() - this.quarantineAskedAt.get(machine) >= view.world.config.removal.quarantine.for;
    // Past quarantine.max, a report that asks for replace is heeded.
    const mayLackRoom = this.quarantineAskedAt.size > 1 && view.reported.has(machine) && machine.state === 'InService';
    const mayEnd = (node) => {
      if (asksFor(node, 'quarantine')) return isKeptEnough || mayLackRoom;
      // A mark that node-medic made for a report says when it was added, and a report's reboot may become a replacement.
      return !asksFor(node, 'reboot') || taintOf(node, BAD).timeAdded;
    };
    const what = `${machine.nodeName} was terminated though its mark asks to reboot or keep it`;
    view.require(view.authorises(call, machine.nodeName, mayEnd), what);
  }
}
