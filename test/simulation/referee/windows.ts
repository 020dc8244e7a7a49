import { isReady } from '../../../sandbox/cluster/matching.js';
import { CLOSED } from '../setting.js';
import { isEnding, modeOf, type View } from './view.js';

/** No removal starts outside a window: a node that is first marked after one has closed is left alone until the next. */
export class WindowsCheck {
  private readonly markedBefore = new Set();
  private readonly exempt = new Set();

  constructor(private readonly view: View) {}

  markChanged(machine) {
    const node = this.view.node(machine?.nodeName);
    if (this.view.now() <= CLOSED.from) this.markedBefore.add(machine);
    if (modeOf(node) === 'force' || (node && !isReady(node))) this.exempt.add(machine);
  }

  calling({ action, input }) {
    if (/EnterStandby|RebootInstances/.test(action)) this.judge(this.view.machine(input.InstanceIds[0]));
  }

  disrupted({ spec }) {
    this.judge(this.view.world.instanceOf(spec.nodeName));
  }

  terminated(machine) {
    this.judge(machine);
  }

  private judge(machine) {
    const { view } = this;
    const isClosed =
      view.world.config.removal.windows.length > 0 && view.now() > CLOSED.from && view.now() < CLOSED.until;
    const node = isClosed && machine && view.node(machine.nodeName);
    if (!node || this.markedBefore.has(machine) || this.exempt.has(machine)) return;
    const isExempt = !modeOf(node) || !isReady(node) || view.spotWarned.has(machine) || isEnding(machine);
    view.require(isExempt, `the removal of ${machine.nodeName} started outside a window`);
  }
}
