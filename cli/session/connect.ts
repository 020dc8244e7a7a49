import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { eksTransport } from '../../shared/aws/cluster-access.js';
import { type AwsOptions, eksClient } from '../../shared/aws/connect.js';
import { InputError } from '../../shared/basics/errors.js';
import type { Clock } from '../../shared/basics/time.js';
import { manifestPath, namespaceManifest } from '../../shared/install/manifests.js';
import { KubeClient } from '../../shared/kube/client.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import { httpTransport, type Transport } from '../../shared/kube/transport.js';
import { readContext } from '../kubeconfig/context.js';
import type { Target } from '../terminal/suggestions.js';
import { awsThroughProxy, proxyFor } from './proxy.js';
import { followServerTime } from './server-clock.js';

export interface Connection {
  kube: KubeClient;
  /** The API server's time, once it has answered a call. */
  clock: Clock;
  /** The kubeconfig's context, unless the cluster is reached through EKS. */
  context?: string;
  aws: AwsOptions;
}

function defaultKubeconfigs(): string[] {
  const listed = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const files = listed.split(delimiter).filter((file) => existsSync(file));
  if (files.length === 0)
    throw new InputError('no cluster: pass --cluster or --kubeconfig, or set cluster in node-medic.yaml');
  return files;
}

function connectionOver(inner: Transport, aws: AwsOptions, context?: string): Connection {
  const { transport, clock } = followServerTime(inner);
  return { kube: new KubeClient(transport, clock), clock, context, aws };
}

/** A named cluster is never swapped for the current context, which might be another one. */
export async function connect({ cluster, kubeconfig, context }: Target): Promise<Connection> {
  const aws = await awsThroughProxy();
  if (cluster && !kubeconfig && !context) return connectionOver(eksTransport(eksClient(aws), cluster, aws.agent), aws);
  const chosen = await readContext(kubeconfig ? [kubeconfig] : defaultKubeconfigs(), context);
  // The kubeconfig library is large, and most commands never need it.
  const { endpointOf } = await import('../kubeconfig/endpoint.js');
  return connectionOver(httpTransport(await endpointOf(chosen, proxyFor)), aws, chosen.name);
}

/** Lets the ledger be written before anything is installed. A user who may not read namespaces gets the later error. */
export async function ensureNamespace(kube: KubeClient): Promise<void> {
  const namespace = namespaceManifest();
  const exists = await unlessStatus(kube.get(manifestPath(namespace)).then(Boolean), 403);
  if (exists === false) await unlessStatus(kube.create('/api/v1/namespaces', namespace), 403, 409);
}
