import { accessOf, installerActions } from '../shared/install/access.js';
import { AwsError } from './aws/error.js';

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
  input: any;
}

const ROUTE = /^\/(?:api\/v1|apis\/[^/]+\/[^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const VERBS = { POST: 'create', PUT: 'update', PATCH: 'patch', DELETE: 'delete' };

export function parseKubeRequest({ method, path }) {
  const [route, search] = path.split('?');
  const query = new URLSearchParams(search);
  const [, namespace, resource, name, subresource] = ROUTE.exec(route) ?? [];
  const verb = VERBS[method] ?? (name ? 'get' : query.has('watch') ? 'watch' : 'list');
  return { verb, resource, subresource, namespace, name: name && decodeURIComponent(name), query };
}

export const isWrite = ({ action }: Call) => !/^(get|list|watch) |:(Describe|List)/.test(action);

export const failure = (status, message, details?) => ({
  status,
  body: { kind: 'Status', status: 'Failure', code: status, message, details },
});

function permits(config, { who, action, name, namespace }: Call) {
  if (who === 'admin') return true;
  if (who === 'installer') return !action.includes(':') || installerActions(config).includes(action);
  const { aws, clusterRules, namespaceRules } = accessOf(who as any, config);
  const [verb, resource] = action.split(' ');
  const covers = (rule) =>
    rule.verbs.includes(verb) && rule.resources.includes(resource) && (rule.resourceNames?.includes(name) ?? true);
  return (
    aws.includes(action) || clusterRules.some(covers) || (namespace === 'node-medic' && namespaceRules.some(covers))
  );
}

type Fault = (call: Call, perform: () => Promise<any>) => any;

/** Every call of the product passes here: it is recorded, checked against the shipped permissions, and can be made to fail. */
export class Wire {
  calls: Call[] = [];
  /** Sees every call that no scripted fault takes. */
  everyCall: Fault = (_call, perform) => perform();
  private faults = [];
  private permitted = new Map<string, boolean>();

  constructor(
    private config,
    private readonly services,
    private readonly cluster,
  ) {}

  reconfigure(config) {
    this.config = config;
    this.permitted.clear();
  }

  /** Runs `fault` in place of the next `times` calls that match. */
  intercept(match: string | ((call: Call) => unknown), fault: Fault, times = 1) {
    const entry = { matches: typeof match === 'string' ? (call) => call.action === match : match, fault, times };
    this.faults.push(entry);
    return () => {
      entry.times = 0;
    };
  }

  callsTo = (action) => this.calls.filter((call) => call.action === action);

  aws(who, service, operation, input) {
    const call = { who, action: `${service}:${operation}`, input };
    return this.pass(call, async () => {
      if (!this.permits(call))
        throw new AwsError('AccessDenied', `${who} is not authorized to perform: ${call.action}`, 403);
      if (!this.services[service][operation]) throw new AwsError('InvalidAction', `${call.action} is not modelled`);
      return this.services[service][operation](input) ?? {};
    });
  }

  /** A real API server checks the token itself. */
  kube(who, request, token?, stop?) {
    const route = parseKubeRequest(request);
    const { verb, resource, subresource, name, namespace, query } = route;
    const call = {
      who,
      action: `${verb} ${resource}${subresource ? `/${subresource}` : ''}`,
      name,
      namespace,
      query,
      input: request.body,
    };
    return this.pass(call, async () => {
      if (!this.cluster.checksAccess && !this.permits(call)) return failure(403, `${who} cannot ${call.action}`);
      return this.cluster.handle(request, { route, token, stop });
    });
  }

  private permits(call) {
    const key = `${call.who} ${call.action} ${call.namespace === 'node-medic' && call.name}`;
    if (!this.permitted.has(key)) this.permitted.set(key, permits(this.config, call));
    return this.permitted.get(key);
  }

  private async pass(call, perform) {
    this.calls.push(call);
    const entry = this.faults.find(({ times, matches }) => times > 0 && matches(call));
    if (!entry) return this.everyCall(call, perform);
    entry.times--;
    return entry.fault(call, perform);
  }
}

export const loseReply = async (_call, perform) => {
  await perform();
  throw new Lost();
};

export const loseRequest = () => {
  throw new Lost();
};

/** A fault that lets something else happen just before the call. */
export const first = (happening) => async (_call, perform) => {
  await happening();
  return perform();
};
