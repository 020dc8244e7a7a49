import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { intakeHandler } from '../functions/intake/handler.js';
import { poolsHandler } from '../functions/pools/handler.js';
import { reaperHandler } from '../functions/reaper/handler.js';
import { Chat } from '../shared/aws/chat.js';
import { eksTransport } from '../shared/aws/cluster-access.js';
import { eksClient } from '../shared/aws/connect.js';
import { MINUTE, SECOND } from '../shared/basics/time.js';
import { hasPoolsFunction } from '../shared/config/policy.js';
import type { ClusterFunction } from '../shared/install/access.js';
import type { Transport } from '../shared/kube/transport.js';
import { QUEUE, TIMEOUT_SECONDS } from '../shared/names/functions.js';
import type { MetricValues } from '../shared/names/metrics.js';
import type { Runtime } from '../shared/run/runtime.js';
import { connectCluster, connectGroups } from '../shared/run/services.js';
import { type Ledger, ledgerStore, resumed } from '../shared/state/ledger.js';
import { noticeTopicOf } from './aws/sns.js';
import type { FunctionName } from './bundles.js';
import type { Clockwork } from './clockwork.js';
import { failedOf, sqsBatch } from './deployment.js';
import { CLUSTER, REGION, SECRET_KEY } from './loopback.js';

export type Services = Omit<Runtime, 'config' | 'clock' | 'log' | 'emit'>;

export type Handler = (event: never, context: Context) => Promise<unknown>;

export const HANDLERS: Record<ClusterFunction, (runtime: Runtime) => Handler> = {
  intake: intakeHandler,
  reaper: reaperHandler,
  pools: poolsHandler,
};

export function lambdaContext(name: FunctionName, now = (): number => 0): Context {
  const deadline = now() + TIMEOUT_SECONDS[name] * SECOND;
  return { getRemainingTimeInMillis: () => deadline - now() } as Context;
}

/** The real handlers with the real clients, each under its own identity, against a served world. Calls take no time. */
export class Medic {
  logs: Record<string, unknown>[] = [];
  metrics: MetricValues[] = [];
  deadLetters: string[] = [];
  private readonly services = new Map<string, Services>();
  private intake?: Handler;

  constructor(
    protected readonly world: Clockwork,
    private readonly awsUrl?: string,
  ) {}

  runtime(who: string): Runtime {
    const services = this.services.get(who) ?? this.connect(who);
    this.services.set(who, services);
    return { ...services, ...this.surroundings(who) };
  }

  /** Runs one function to its end. */
  async invoke(name: ClusterFunction, event: object = {}): Promise<unknown> {
    await this.world.tick();
    this.intake ??= HANDLERS.intake(this.runtime('intake'));
    const handler = name === 'intake' ? this.intake : HANDLERS[name](this.runtime(name));
    return handler(event as never, lambdaContext(name, this.world.clock.now));
  }

  reap = (event?: object): Promise<unknown> => this.invoke('reaper', event);
  tendPools = (event?: object): Promise<unknown> => this.invoke('pools', event);

  /** What the schedule does once a minute. */
  async sweep(): Promise<void> {
    if (hasPoolsFunction(this.world.config)) await this.tendPools();
    await this.reap();
  }

  async sweepFor(minutes: number): Promise<void> {
    for (let minute = 0; minute < minutes; minute++) {
      await this.sweep();
      await this.world.advance(MINUTE);
    }
  }

  async sweepUntil(what: string, probe: () => unknown, minutes = 30): Promise<void> {
    for (let minute = 0; !(await probe()); minute++) {
      if (minute === minutes) throw new Error(`expected within ${minutes} minutes that ${what}`);
      await this.sweepFor(1);
    }
  }

  /** Delivers events as SQS does, but with no waiting: one batch, failed messages again, and in the end to the dead-letter queue. */
  async deliver(...events: (object | string)[]): Promise<void> {
    let batch: SQSEvent = sqsBatch(events);
    for (let receives = 0; receives < QUEUE.maxReceiveCount && batch.Records.length > 0; receives++)
      batch = { Records: failedOf(batch.Records, (await this.invoke('intake', batch)) as SQSBatchResponse) };
    this.deadLetters.push(...batch.Records.map(({ body }) => body));
  }

  pause = (group?: string): Promise<Ledger> =>
    this.ledgerStore().update((ledger) => ({ ...ledger, pauses: [{ group, at: this.world.clock.now() }] }));
  resume = (group?: string): Promise<Ledger> => this.ledgerStore().update((ledger) => resumed(ledger, group));
  ledger = (): Promise<Ledger> => this.ledgerStore().read();

  /** The value that a function last gave a metric. */
  metric = (name: keyof MetricValues): number | undefined => this.metrics.findLast((values) => name in values)?.[name];

  protected surroundings(who: string): Omit<Runtime, keyof Services> {
    const at = (level: string) => (message: string, fields?: object) =>
      void this.logs.push({ who, level, message, ...fields, text: message });
    return {
      config: this.world.config,
      clock: this.world.clock,
      log: { info: at('info'), warn: at('warn'), error: at('error') },
      emit: (values) => void this.metrics.push(values),
    };
  }

  protected connect(who: string): Services {
    const credentials = { accessKeyId: who, secretAccessKey: SECRET_KEY };
    const aws = { region: REGION, endpoint: this.awsUrl, credentials };
    const transport: Transport = this.offTheClock(eksTransport(eksClient(aws), CLUSTER));
    const topicArn = noticeTopicOf(this.world.config);
    const { kube, ...others } = {
      ...(topicArn && { chat: new Chat(CLUSTER, topicArn, aws) }),
      ...connectCluster(CLUSTER, this.world.clock, aws, transport),
      ...connectGroups(CLUSTER, aws),
    };
    const adapters = Object.entries(others).map(([name, adapter]) => [name, this.offTheClock(adapter)]);
    return { ...Object.fromEntries(adapters), kube };
  }

  /** The same client, but virtual time stands still while one of its calls is on the network. */
  private offTheClock<Client extends object>(client: Client): Client {
    const { standStill } = this.world.timeline;
    return new Proxy(client, {
      get(target, key) {
        const member: unknown = Reflect.get(target, key);
        if (typeof member !== 'function') return member;
        return (...args: unknown[]) => {
          const result: unknown = member.apply(target, args);
          return result instanceof Promise ? standStill(result) : result;
        };
      },
    });
  }

  private ledgerStore(): ReturnType<typeof ledgerStore> {
    return ledgerStore(this.runtime('admin').kube);
  }
}
