import { AwsError } from '../../sandbox/aws/error.js';
import { failure } from '../../sandbox/cluster/routes.js';
import { isWrite, Lost } from '../../sandbox/wire.js';
import { SECOND } from '../../shared/basics/time.js';

const isBookkeeping = ({ action }) => /events|configmaps/.test(action);

const describeCall = ({ who, action, name, input }) =>
  `${who}: ${action} ${name ?? input?.InstanceId ?? input?.InstanceIds ?? input?.DesiredCapacity ?? ''}`;

const outcomeOf = ({ input }, reply) =>
  [
    input?.ShouldDecrementDesiredCapacity && 'with decrement',
    input?.metadata?.annotations?.['node-medic/status']?.split(':')[0],
    reply.status,
  ].filter(Boolean);

/** Which calls each kind of outage hits. */
const OUTAGES = {
  'the API server': ({ action }) => !action.includes(':'),
  'writing the ledger': ({ action, name }) => action === 'update configmaps' && name === 'ledger',
  'Describe at Auto Scaling': ({ action }) => action.startsWith('autoscaling:Describe'),
};

/** What the network and the services do to the product's calls. */
export class Weather {
  isBad = true;
  /** Called just before some calls, for bad luck at the worst moment. */
  interfere = async () => {};
  private outage?: { hits(call): boolean; until: number };

  constructor(private readonly stage) {
    stage.world.wire.everyCall = (call, perform) => this.carry(call, perform);
  }

  startOutage() {
    const { random, world } = this.stage;
    const [what, seconds] = [random.pick(Object.keys(OUTAGES)), random.pick([2, 10, 40, 70])];
    this.outage = { hits: OUTAGES[what], until: world.clock.now() + seconds * SECOND };
    return `${what} is away for ${seconds}s`;
  }

  private async carry(call, perform) {
    const { random, world, referee, note } = this.stage;
    const isAws = call.action.includes(':');
    // A write takes effect at the end of its latency, and a read at the start.
    const takes = this.stage.medic.latency[isAws ? 'aws' : 'kube'];
    referee.sentAt.set(call, world.clock.now() - takes);
    const isChange = isWrite(call) && !isBookkeeping(call);
    // The dangerous moments are few, so they get more than their share of bad luck.
    const share = isChange ? 0.06 : 0.004;
    const risk = this.isBad && call.who !== 'admin' ? share : 0;
    if (random.chance(risk)) await this.interfere();
    if (risk && world.clock.now() < this.outage?.until && this.outage.hits(call)) {
      this.spoil(call, 'meets the outage', this.outage.until);
      return isAws ? Promise.reject(new AwsError('Throttling', 'Rate exceeded')) : failure(503, 'Unavailable');
    }
    if (random.chance(risk / 2)) {
      this.spoil(call, 'is refused');
      if (isAws) throw new AwsError('Throttling', 'Rate exceeded');
      return random.pick([failure(401, 'Unauthorized'), { status: 429, body: 'Too many requests' }]);
    }
    if (random.chance(risk / 3)) {
      this.spoil(call, 'is lost');
      throw new Lost('lost');
    }
    if (random.chance(risk / 3)) {
      const stall = random.between(1, 9) * SECOND;
      this.delay(call, `stalls for ${stall / SECOND}s`, world.clock.now() + stall);
      await world.clock.sleep(stall);
    }

    const reply = await referee.watch(call, perform, isWrite(call) ? 0 : takes);
    if (isChange) note(() => [describeCall(call), ...outcomeOf(call, reply)].join(' '));
    if (!random.chance(isAws ? risk * 2 : risk / 2)) return reply;
    this.spoil(call, 'loses its reply');
    throw new Lost('lost');
  }

  private spoil(call, how, until?) {
    this.delay(call, how, until);
    if (isWrite(call) && !isBookkeeping(call)) this.stage.referee.tell('interrupted');
  }

  private delay(call, how, until = this.stage.world.clock.now()) {
    this.stage.note(() => `${describeCall(call)} ${how}`);
    if (!/^(autoscaling|ec2|eks):/.test(call.action)) this.stage.referee.tell('troubled', until);
  }
}
