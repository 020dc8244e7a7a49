import { intakeHandler } from '../functions/intake/handler.js';
import { poolsHandler } from '../functions/pools/handler.js';
import { reaperHandler } from '../functions/reaper/handler.js';
import { MINUTE } from '../shared/basics/time.js';
import { hasPoolsFunction } from '../shared/config/policy.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { connectCluster, connectGroups } from '../shared/run/services.js';
import { ledgerStore, resumed } from '../shared/state/ledger.js';
import { CLUSTER, REGION, SECRET_KEY } from './loopback.js';

const HANDLERS = { intake: intakeHandler, reaper: reaperHandler, pools: poolsHandler };
const MAX_RECEIVE_COUNT = 5;

export const lambdaContext = (name) => ({ getRemainingTimeInMillis: () => TIMEOUT_SECONDS[name] * 1000 }) as any;

export const sqsBatch = (bodies) => ({
  Records: bodies.map((body, index) => ({
    messageId: `message-${index}`,
    body: typeof body === 'string' ? body : JSON.stringify(body),
  })),
});

/** The real handlers with the real clients, each under its own identity, against a served world. */
export class Medic {
  logs = [];
  metrics = [];
  deadLetters = [];
  private readonly services = new Map();
  private intake;

  constructor(
    private readonly world,
    private readonly awsUrl,
  ) {}

  runtime(who): any {
    const { clock, config } = this.world;
    const aws = {
      region: REGION,
      endpoint: this.awsUrl,
      credentials: { accessKeyId: who, secretAccessKey: SECRET_KEY },
    };
    if (!this.services.has(who))
      this.services.set(who, { ...connectCluster(CLUSTER, clock, aws), ...connectGroups(CLUSTER, aws) });
    const at = (level) => (message, fields) => this.logs.push({ who, level, message, ...fields, text: message });
    return {
      ...this.services.get(who),
      config,
      clock,
      log: { info: at('info'), warn: at('warn'), error: at('error') },
      emit: (values) => this.metrics.push(values),
    };
  }

  reap = () => this.invoke('reaper');
  tendPools = () => this.invoke('pools');

  /** What the schedule does once a minute. */
  async sweep() {
    if (hasPoolsFunction(this.world.config)) await this.tendPools();
    await this.reap();
  }

  async sweepFor(minutes) {
    for (let minute = 0; minute < minutes; minute++) {
      await this.sweep();
      await this.world.advance(MINUTE);
    }
  }

  async sweepUntil(what, probe, minutes = 30) {
    for (let minute = 0; !(await probe()); minute++) {
      if (minute === minutes) throw new Error(`expected within ${minutes} minutes that ${what}`);
      await this.sweepFor(1);
    }
  }

  /** Delivers events as SQS does: one batch, failed messages again, and in the end to the dead-letter queue. */
  async deliver(...events) {
    this.intake ??= intakeHandler(this.runtime('intake'));
    let { Records } = sqsBatch(events);
    for (let receives = 0; receives < MAX_RECEIVE_COUNT && Records.length > 0; receives++) {
      const { batchItemFailures } = await this.intake({ Records }, lambdaContext('intake'));
      Records = Records.filter(({ messageId }) =>
        batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === messageId),
      );
    }
    this.deadLetters.push(...Records.map(({ body }) => body));
  }

  pause = (group?) =>
    ledgerStore(this.runtime('admin').kube).update((ledger) => ({
      ...ledger,
      pauses: [{ group, at: this.world.clock.now() }],
    }));
  resume = (group?) => ledgerStore(this.runtime('admin').kube).update((ledger) => resumed(ledger, group));
  ledger = () => ledgerStore(this.runtime('admin').kube).read();

  /** The value that the reaper last gave a metric. */
  metric = (name) => this.metrics.findLast((values) => name in values)?.[name];

  private async invoke(name) {
    await this.world.tick();
    await HANDLERS[name](this.runtime(name))({}, lambdaContext(name));
  }
}
