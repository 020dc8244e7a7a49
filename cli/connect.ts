import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { InputError } from '../shared/basics/errors.js';
import { type Clock, SECOND, systemClock } from '../shared/basics/time.js';
import type { Config } from '../shared/config/schema.js';
import { manifestPath, namespaceManifest } from '../shared/install/manifests.js';
import { KubeClient, unlessStatus } from '../shared/kube/client.js';
import { httpTransport, type Transport } from '../shared/kube/transport.js';
import type { Runtime } from '../shared/run/runtime.js';
import { connectCluster, connectGroups } from '../shared/run/services.js';
import type { CommonOptions } from './command.js';
import { readContext } from './kubeconfig/context.js';
import { stderrLog, tell } from './output.js';

/** Looking for credentials that are not there can take the SDK a while. */
const WAKE_PATIENCE = 5 * SECOND;

function defaultKubeconfigs(): string[] {
  const files = (process.env.KUBECONFIG?.split(delimiter) ?? [join(homedir(), '.kube', 'config')]).filter((file) =>
    existsSync(file),
  );
  if (files.length === 0)
    throw new InputError('no cluster: pass --cluster or --kubeconfig, or set cluster in node-medic.yaml');
  return files;
}

/** A named cluster is never swapped for the current context, which might be another one. */
async function chosenTransport(
  { kubeconfig, context }: CommonOptions,
  { cluster }: Config,
): Promise<Transport | undefined> {
  if (cluster && !kubeconfig && !context) return undefined;
  const chosen = await readContext(kubeconfig ? [kubeconfig] : defaultKubeconfigs(), context);
  const { endpointOf } = await import('./kubeconfig/endpoint.js');
  return httpTransport(await endpointOf(chosen));
}

/** For commands that need only Kubernetes. */
export async function connectKube(options: CommonOptions, config: Config): Promise<KubeClient> {
  const transport = await chosenTransport(options, config);
  return transport ? new KubeClient(transport, systemClock) : connectCluster(config.cluster ?? '', systemClock).kube;
}

/** For commands that need AWS too. */
export async function connectAll(options: CommonOptions, config: Config, clock: Clock = systemClock): Promise<Runtime> {
  const { cluster } = config;
  if (!cluster)
    throw new InputError(
      'this command needs the name of the EKS cluster: pass --cluster, or set cluster in node-medic.yaml',
    );
  const services = {
    ...connectCluster(cluster, clock, {}, await chosenTransport(options, config)),
    ...connectGroups(cluster),
  };
  return { ...services, config: { ...config, cluster }, clock, log: stderrLog, emit: () => undefined };
}

/** Lets the ledger be written before anything is installed. Whoever may not look is left to find out. */
export async function ensureNamespace(kube: KubeClient): Promise<void> {
  const namespace = namespaceManifest();
  const exists = await unlessStatus(kube.get(manifestPath(namespace)).then(Boolean), 403);
  if (exists === false) await unlessStatus(kube.create('/api/v1/namespaces', namespace), 403, 409);
}

/** Gives whether it worked. Without AWS access the next sweep does the same, so a failure is only mentioned. */
export async function wakeReaper({ cluster }: Config): Promise<boolean> {
  const timeout = new AbortController();
  const wake = cluster
    ? connectCluster(cluster, systemClock)
        .bus.wake('reaper')
        .then(() => true)
    : Promise.resolve(false);
  const woken = await Promise.race([wake.catch(() => false), systemClock.sleep(WAKE_PATIENCE, timeout.signal)]);
  timeout.abort();
  if (!woken) tell('The reaper could not be woken through AWS; its next sweep is within a minute.');
  return woken === true;
}
