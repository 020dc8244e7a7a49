import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { type Access, accessOf, type ClusterFunction } from '../shared/install/access.js';
import type { KubeRequest } from '../shared/kube/transport.js';
import type { ClusterConfig } from '../shared/run/runtime.js';
import { AwsError } from './aws/error.js';
import type { IamModel } from './aws/iam.js';
import { failure, routeOf } from './cluster/routes.js';
import type { Caller, Cluster, Reply } from './cluster/types.js';

/** The connection broke. The call may or may not have had its effect. */
export class Lost extends Error {}

export interface Call {
  /** A function's name, or admin. */
  who: string;
  /** `autoscaling:EnterStandby`, or `patch nodes`. */
  action: string;
  name?: string;
  namespace?: string;
  query?: URLSearchParams;
  input: unknown;
  /** In timed runs, the Lambda instance that made the call. */
  sender?: object;
}

export const isWrite = ({ action }: Pick<Call, 'action'>): boolean =>
  !/^(get|list|watch) |:(Describe|List)/.test(action);

/** Takes the place of a call. It may `perform` the call, and gives or throws the reply. */
export type Fault = (call: Call, perform: () => Promise<unknown>) => unknown;

type Origin = Omit<Caller, 'route'> & Pick<Call, 'sender'>;

interface Interception {
  description: string;
  matches(call: Call): unknown;
  fault: Fault;
  timesLeft: number;
  hasFired: boolean;
}

interface Backends {
  /** The models of AWS, by the name of the service in IAM. */
  services: Record<string, object>;
  iam: Pick<IamModel, 'authorize'>;
  cluster: Cluster;
  config: ClusterConfig;
  /** Called after anything that the stand-ins may have to react to. */
  onChange(): void;
}

/** Every call of the product passes here: it is recorded, checked against the shipped permissions, and can be made to fail. */
export class Wire {
  calls: Call[] = [];
  /** Sees every call that no scripted fault takes. */
  everyCall: Fault = (_call, perform) => perform();
  private readonly interceptions: Interception[] = [];
  private readonly access = new WeakMap<ClusterConfig, Record<string, Access>>();

  constructor(private readonly backends: Backends) {}

  /** Runs `fault` in place of the next `times` calls that match. Gives a function that ends it. */
  intercept(match: string | ((call: Call) => unknown), fault: Fault, times = 1): () => void {
    const matches = typeof match === 'string' ? (call: Call) => call.action === match : match;
    const interception = { description: String(match), matches, fault, timesLeft: times, hasFired: false };
    this.interceptions.push(interception);
    return () => {
      interception.timesLeft = 0;
    };
  }

  /** A test with one of these did not test what it says. */
  unfiredFaults = (): string[] =>
    this.interceptions.filter(({ hasFired }) => !hasFired).map(({ description }) => description);

  callsTo = (action: string): Call[] => this.calls.filter((call) => call.action === action);

  aws(who: string, service: string, operation: string, input: object, sender?: object): Promise<object> {
    const action = `${service}:${operation}`;
    return this.pass({ who, action, input, sender }, async () => {
      this.backends.iam.authorize(who, action, input);
      const model = this.backends.services[service] as
        | Record<string, (input: object) => object | undefined>
        | undefined;
      if (!model?.[operation]) throw new AwsError('InvalidAction', `${action} is not modelled`);
      return model[operation](input) ?? {};
    });
  }

  /** A real API server checks the token itself. */
  kube(who: string, request: KubeRequest, { token, stop, sender }: Origin = {}): Promise<Reply> {
    const { cluster } = this.backends;
    const route = routeOf(request);
    const { verb, apiGroup, subresource, name, namespace, query } = route;
    const resource = subresource ? `${route.resource}/${subresource}` : route.resource;
    const covers = ({ verbs, apiGroups, resources, resourceNames }: PolicyRule): boolean =>
      Boolean(verbs.includes(verb) && apiGroups?.includes(apiGroup) && resources?.includes(resource)) &&
      (resourceNames?.includes(name ?? '') ?? true);
    return this.pass(
      { who, action: `${verb} ${resource}`, name, namespace, query, input: request.body, sender },
      async () =>
        cluster.checksAccess || this.rolesAllow(who, namespace, covers)
          ? cluster.handle(request, { route, token, stop })
          : failure(403, `${who} cannot ${verb} ${resource}`),
    );
  }

  private rolesAllow(who: string, namespace: string | undefined, covers: (rule: PolicyRule) => boolean): boolean {
    if (who === 'admin' || who === 'installer') return true;
    const { config } = this.backends;
    const known = this.access.get(config) ?? {};
    this.access.set(config, known);
    known[who] ??= accessOf(who as ClusterFunction, config);
    return (
      known[who].clusterRules.some(covers) || (namespace === 'node-medic' && known[who].namespaceRules.some(covers))
    );
  }

  private async pass<Result>(call: Call, perform: () => Promise<Result>): Promise<Result> {
    this.calls.push(call);
    const interception = this.interceptions.find(({ timesLeft, matches }) => timesLeft > 0 && matches(call));
    if (interception) Object.assign(interception, { timesLeft: interception.timesLeft - 1, hasFired: true });
    try {
      return (await (interception?.fault ?? this.everyCall)(call, perform)) as Result;
    } finally {
      if (interception || (isWrite(call) && !/events|configmaps/.test(call.action))) this.backends.onChange();
    }
  }
}

export const loseReply: Fault = async (_call, perform) => {
  await perform();
  throw new Lost();
};

export const loseRequest: Fault = () => {
  throw new Lost();
};

/** No answer ever comes. Only for timed runs, where the client's timeout takes no real time. */
export const hang: Fault = () => new Promise(() => {});

/** A fault that lets something else happen just before the call. */
export const first =
  (happening: () => unknown): Fault =>
  async (_call, perform) => {
    await happening();
    return perform();
  };
