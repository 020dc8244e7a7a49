import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { AutoScaling } from '../../shared/aws/auto-scaling.js';
import { Bus } from '../../shared/aws/bus.js';
import { Ec2 } from '../../shared/aws/ec2.js';
import { Nodegroups } from '../../shared/aws/nodegroups.js';
import { type Clock, SECOND, wholeSecond } from '../../shared/basics/time.js';
import { KubeClient } from '../../shared/kube/client.js';
import type { Transport } from '../../shared/kube/transport.js';
import type { Clockwork } from '../clockwork.js';
import { CLUSTER } from '../loopback.js';
import type { Services } from '../medic.js';
import { Lost } from '../wire.js';

/** How long each kind of call takes, in milliseconds. */
export interface Latency {
  kube: number;
  pageOfNodes: number;
  aws: number;
}

export const USUAL_LATENCY: Latency = { kube: 20, pageOfNodes: 150, aws: 150 };

/** The real clients give up after this long. */
const REQUEST_TIMEOUT = 10 * SECOND;

const never = <Result>(): Promise<Result> => new Promise(() => {});

interface Command {
  input: object;
}

/**
 * One Lambda instance's way to the world, with no HTTP and no SDK retries in between, which makes it cheap.
 * While the line is closed the instance is frozen or dead: what it waits for never comes, and it gets no chance to clean up.
 */
export class Line {
  isOpen = true;
  /** Called before each call, and may close the line. */
  onCall = (): void => {};

  constructor(
    private readonly world: Clockwork,
    private readonly who: string,
    private readonly latency: Latency,
  ) {}

  readonly clock: Clock = {
    now: () => this.world.clock.now(),
    sleep: (ms, interrupt) => this.world.clock.sleep(ms, interrupt).then(() => (this.isOpen ? undefined : never())),
  };

  services(): Services {
    // The SDK's paginators check their client's class.
    const autoScaling = Object.setPrototypeOf(this.client('autoscaling'), AutoScalingClient.prototype);
    return {
      kube: new KubeClient(this.transport(), this.clock),
      autoScaling: new AutoScaling({ retrying: autoScaling, singleShot: autoScaling }, CLUSTER),
      nodegroups: new Nodegroups(this.client('eks'), CLUSTER),
      ec2: new Ec2({}, { retrying: this.client('ec2'), singleShot: this.client('ec2') }),
      bus: new Bus(this.client('events'), CLUSTER),
    };
  }

  /** Stands in for any of the SDK's clients. */
  private client<Client>(service: string): Client {
    const send = ({ constructor: { name }, input }: Command): Promise<object> => {
      const operation = name.replace(/Command\d*$/, '');
      const perform = (): Promise<object> => this.world.wire.aws(this.who, service, operation, input, this);
      return this.call(perform, this.latency.aws, operation.startsWith('Describe'));
    };
    return { send } as Client;
  }

  private transport(): Transport {
    const { wire, clock } = this.world;
    const open = (path: string, stop: AbortSignal) =>
      this.call(() => wire.kube(this.who, { method: 'GET', path }, { stop, sender: this }), this.latency.kube, true);
    return {
      send: async (request) => {
        const takes = request.path.startsWith('/api/v1/nodes?') ? this.latency.pageOfNodes : this.latency.kube;
        const reply = await this.call(
          () => wire.kube(this.who, request, { sender: this }),
          takes,
          request.method === 'GET',
        );
        return { ...reply, date: wholeSecond(clock.now()) };
      },
      async *stream(path, stop) {
        const { status, events } = await open(path, stop);
        if (!events) throw new Error(`the watch was answered with ${status}`);
        yield* events;
      },
    };
  }

  /** The worse case both ways: a read is old by the time it arrives, and a write lands late, even after its sender has died. */
  private call<Result>(perform: () => Promise<Result>, takes: number, isRead: boolean): Promise<Result> {
    this.onCall();
    if (!this.isOpen) return never();
    const { timeline } = this.world;
    const travel = (): Promise<void> | undefined => (takes > 0 ? timeline.sleep(takes) : undefined);
    const exchange = async (): Promise<Result> => {
      if (isRead) return perform().finally(travel);
      await travel();
      return perform();
    };
    return new Promise((resolve, reject) => {
      const ifOpen =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) =>
          this.isOpen && settle(value);
      const cancel = timeline.setTimer(REQUEST_TIMEOUT, () => ifOpen(reject)(new Lost('no answer within 10 s')));
      void exchange().finally(cancel).then(ifOpen(resolve), ifOpen(reject));
    });
  }
}
