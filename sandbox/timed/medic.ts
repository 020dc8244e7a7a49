import type { ClusterFunction } from '../../shared/install/access.js';
import type { ClusterConfig } from '../../shared/run/runtime.js';
import type { Clockwork } from '../clockwork.js';
import { Deployment } from '../deployment.js';
import { HANDLERS, type Handler, lambdaContext, Medic, type Services } from '../medic.js';
import { type Latency, Line, USUAL_LATENCY } from './line.js';

/** The function reached its timeout, or crashed. */
export class Killed extends Error {}

interface Instance {
  name: ClusterFunction;
  config: ClusterConfig;
  line: Line;
  handler: Handler;
}

/** The real handlers on virtual time: calls take time and overlap, instances stay warm, and a run dies at its timeout. */
export class TimedMedic extends Medic {
  /** May be changed at any time. */
  readonly latency: Latency;
  private warm: Instance[] = [];
  private readonly running = new Map<Instance, (error: Killed) => void>();

  constructor(world: Clockwork, latency: Partial<Latency> = {}) {
    super(world);
    this.latency = { ...USUAL_LATENCY, ...latency };
  }

  /** From now on wakes start runs, and `send` feeds intake. Call `startSchedule` on it for the sweeps. */
  deploy(): Deployment {
    return new Deployment(this.world, (name, event) => this.run(name, event));
  }

  override async invoke(name: ClusterFunction, event: object = {}): Promise<unknown> {
    await this.world.tick();
    return this.run(name, event);
  }

  /** With `lifetime`, the run is killed when it has made that many calls. */
  async run(name: ClusterFunction, event: object, lifetime = Number.POSITIVE_INFINITY): Promise<unknown> {
    const instance = this.take(name);
    const context = lambdaContext(name, this.world.clock.now);
    const death = new Promise<never>((_resolve, reject) => this.running.set(instance, reject));
    const cancel = this.world.timeline.setTimer(context.getRemainingTimeInMillis(), () =>
      this.end(instance, 'timed out'),
    );
    let calls = 0;
    instance.line.onCall = () => {
      if (++calls > lifetime) this.end(instance, 'was killed');
    };
    instance.line.isOpen = true;
    try {
      return await Promise.race([death, instance.handler(event as never, context)]);
    } finally {
      cancel();
      instance.line.isOpen = false;
      if (this.running.delete(instance)) this.warm.push(instance);
    }
  }

  /** Kills every run of this function that is under way. */
  kill(name: ClusterFunction): void {
    for (const instance of this.running.keys()) if (instance.name === name) this.end(instance, 'was killed');
  }

  protected override connect(who: string): Services {
    return new Line(this.world, who, { kube: 0, pageOfNodes: 0, aws: 0 }).services();
  }

  private end(instance: Instance, how: string): void {
    instance.line.isOpen = false;
    this.running.get(instance)?.(new Killed(`${instance.name} ${how}`));
    this.running.delete(instance);
  }

  private take(name: ClusterFunction): Instance {
    const { config } = this.world;
    const instance = this.warm.find((each) => each.name === name && each.config === config);
    this.warm = this.warm.filter((each) => each !== instance);
    if (instance) return instance;
    const line = new Line(this.world, name, this.latency);
    const handler = HANDLERS[name]({ ...line.services(), ...this.surroundings(name), clock: line.clock });
    return { name, config, line, handler };
  }
}
