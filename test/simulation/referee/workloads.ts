import { isHealthy } from '../../../sandbox/cluster/matching.js';
import { isAsked, type Wish } from './requests.js';
import { isProtected, OLDEST_LOOK, type View } from './view.js';

const saysNow = ({ modes, isUrgent }: Wish) => isUrgent || modes.includes('drain') || modes.includes('force');

/** With `moveServices`, we wear no workload down, and restart no Deployment twice for one pod. */
export class WorkloadsCheck {
  /** By UID: each pod that is or was Ready, and when it last was. One that we evict with care is dropped at once. */
  private readonly ready = new Map<string, { app: string; at: number }>();
  /** By machine: the pods for which their Deployment has been restarted in this removal. */
  private readonly restartedFor = new Map<object, Set<string>>();

  constructor(private readonly view: View) {}

  ticked() {
    const { world, now } = this.view;
    if (!world.config.removal.moveServices) return;
    for (const { metadata } of world.cluster.list('pods').filter(isHealthy))
      this.ready.set(metadata.uid, { app: metadata.labels?.app, at: now() });
  }

  evicted(pod, call, isAccepted) {
    const { view } = this;
    const machine = view.world.instanceOf(pod.spec.nodeName);
    if (!view.mayMove(pod) || !machine || !isAccepted || !isHealthy(pod)) return;
    const lastSeen = view.lastLook(call, 'node', machine.nodeName);
    if ([view.wishFor(machine), lastSeen].some((wish) => wish && saysNow(wish))) return;

    const { uid, name, labels } = pod.metadata;
    this.ticked();
    this.ready.delete(uid);
    const workload = this.workloadOf(labels.app);
    if (!workload) return;
    // A pod that was lost a moment ago, to a fault or to a drain, is not missing because of a move.
    const left = [...this.ready.values()].filter(({ app, at }) => app === labels.app && view.now() - at < OLDEST_LOOK);
    const lacks = workload.replicas - left.length;
    if (lacks > workload.mayLack)
      view.requireWish(call, machine, saysNow, `without ${name}, its workload lacks ${lacks} of ${workload.replicas}`);
  }

  called(call, reply) {
    if (call.action !== 'patch deployments' || reply.status !== 200) return;
    const { view } = this;
    const uid = reply.body.spec.template.metadata.annotations['node-medic/moved-from'];
    const pod = view.world.cluster.list('pods').find(({ metadata }) => metadata.uid === uid);
    const machine = pod && view.world.instanceOf(pod.spec.nodeName);
    if (!machine) return;
    view.tell('restarted', pod);
    view.requireWish(call, machine, isAsked, `${call.name} was restarted though nobody asked for ${machine.nodeName}`);
    view.require(!isProtected(pod), `${call.name} was restarted for a protected pod`);
    const known = this.restartedFor.get(machine) ?? new Set();
    view.require(!known.has(uid), `${call.name} was restarted twice for ${pod.metadata.name}`);
    this.restartedFor.set(machine, known.add(uid));
  }

  /** The next mark starts a new removal. */
  uncordoned(machine) {
    this.restartedFor.delete(machine);
  }

  /** Every Deployment of the simulation can run two copies, so a single replica may lack nothing. */
  private workloadOf(app) {
    const [deployment, statefulSet, replicaSet] = ['deployments', 'statefulsets', 'replicasets'].map((resource) =>
      this.view.world.cluster.get(resource, app, 'default'),
    );
    const replicas = (deployment ?? statefulSet ?? replicaSet)?.spec.replicas;
    if (replicas === undefined) return undefined;
    if (deployment && replicas === 1) return { replicas, mayLack: 0 };
    return { replicas, mayLack: statefulSet ? 1 : Math.max(1, Math.floor(replicas / 4)) };
  }
}
