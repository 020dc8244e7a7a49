import { isReady } from '../../../sandbox/cluster/matching.js';
import { CLOSED } from '../features/windows.js';
import { isAsked } from './requests.js';
import { OLDEST_LOOK, type View } from './view.js';

const isOutOfBalancers = ({ metadata }) => 'node.kubernetes.io/exclude-from-external-load-balancers' in metadata.labels;

/** No removal starts outside a window. It starts when its node leaves the load balancers, or at any step before that. */
export class WindowsCheck {
  private readonly begun = new Set();
  private readonly unreadyAt = new Map();

  constructor(private readonly view: View) {}

  ticked() {
    if (!this.isClosed()) return;
    for (const node of this.view.world.cluster.list('nodes'))
      if (!isReady(node)) this.unreadyAt.set(node.metadata.name, this.view.now());
  }

  patched(machine, { before, after }, call) {
    if (isOutOfBalancers(after)) this.start(machine, call);
    else if (isOutOfBalancers(before) && !machine.state?.endsWith('Standby')) this.begun.delete(machine);
  }

  evicted({ spec }, call) {
    this.start(this.view.world.instanceOf(spec.nodeName), call);
  }

  enteredStandby(machine, call) {
    this.start(machine, call);
  }

  terminated(machine, call) {
    this.start(machine, call);
  }

  rebooted(machine, call) {
    this.start(machine, call);
  }

  private isClosed() {
    const { world, now } = this.view;
    return world.config.removal.windows.length > 0 && now() > CLOSED.from && now() < CLOSED.until;
  }

  private start(machine, call) {
    const { view } = this;
    if (!machine || this.begun.has(machine)) return;
    this.begun.add(machine);
    const { nodeName, group } = machine;
    const node = view.node(nodeName);
    if (!this.isClosed() || !node || !isReady(node)) return;
    const what = `the removal of ${nodeName} started outside a window`;
    const isExempt = (wish) => wish.isForced || wish.isUrgent || (group.name === 'pool' && !isAsked(wish));
    const LateChange = [CLOSED.from, this.unreadyAt.get(nodeName)].some((at) => view.now() - at < OLDEST_LOOK);
    if (LateChange) view.require(isExempt(view.wishFor(machine)), what, { LateChange });
    else view.requireWish(call, machine, isExempt, what);
  }
}
