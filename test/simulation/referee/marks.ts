import { taintOf } from '../../../sandbox/cluster/matching.js';
import { BAD, evicts, IDLE, isEnding, isProtected, modeOf, type View } from './view.js';

/** Nothing is disrupted without a mark, an idle timeout or AWS's own notice, and never harder than the mode says. */
export class MarksCheck {
  constructor(private readonly view: View) {}

  patched(before, { after }) {
    const { name } = after.metadata;
    const machine = this.view.world.instanceOf(name);
    const isReported = this.view.reported.has(machine) || !machine || isEnding(machine);
    this.view.require(modeOf(before) || !modeOf(after) || isReported, `${name} was marked though nobody reported it`);
  }

  calling(call) {
    const machine = call.action === 'autoscaling:EnterStandby' && this.view.machine(call.input.InstanceIds[0]);
    if (machine?.state !== 'InService') return;
    const { nodeName } = machine;
    this.view.require(this.view.authorises(call, nodeName, modeOf), `${nodeName} went to Standby with no mark`);
  }

  terminated({ nodeName }, call) {
    const isMarked = (node) => taintOf(node, BAD) || taintOf(node, IDLE);
    this.view.require(this.view.authorises(call, nodeName, isMarked), `${nodeName} was terminated with no mark`);
  }

  disrupted({ metadata, spec: { nodeName } }, { call }) {
    const { view } = this;
    const { name, labels } = metadata;
    const machine = view.world.instanceOf(nodeName);
    const isTakenByAws = view.spotWarned.has(machine) || machine?.state === 'Terminating:Wait';
    const allows = (test) => view.authorises(call, nodeName, (node) => test(modeOf(node)));
    const isForced = allows((mode) => mode === 'force');
    view.require(call.action !== 'delete pods' || isForced, `${name} was deleted, past any budget, without force`);
    view.require(
      isTakenByAws || allows(labels?.last ? Boolean : evicts),
      `${name} was evicted from a node that is unmarked or waits`,
    );
    view.require(!isProtected({ metadata }) || isTakenByAws || isForced, `the protected pod ${name} was evicted`);
  }
}
