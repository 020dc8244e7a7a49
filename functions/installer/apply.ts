import { SECOND } from '../../shared/basics/time.js';
import { applyManifest } from '../../shared/install/apply-manifest.js';
import { everyManifest, manifestPath, manifests } from '../../shared/install/manifests.js';
import { hookUndos, runUndos } from '../../shared/install/uninstall.js';
import type { WebhookTarget } from '../../shared/install/webhook.js';
import { hasStatus } from '../../shared/kube/errors.js';
import type { Runtime } from '../../shared/run/runtime.js';

export interface InstallerRuntime
  extends Pick<Runtime, 'config' | 'clock' | 'log' | 'kube' | 'autoScaling' | 'nodegroups' | 'ec2'> {
  webhook(): WebhookTarget;
}

const ACCESS_ATTEMPTS = 24;
const ACCESS_RETRY = 5 * SECOND;

/** A new access entry takes several seconds to work. */
async function onceAdmitted({ clock }: InstallerRuntime, call: () => Promise<unknown>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await call();
      return;
    } catch (error) {
      if (attempt === ACCESS_ATTEMPTS || !hasStatus(error, 401, 403)) throw error;
      await clock.sleep(ACCESS_RETRY);
    }
  }
}

/** Makes the cluster hold the objects of this configuration, and none of an earlier one. */
export async function install(runtime: InstallerRuntime): Promise<void> {
  const { config, kube, autoScaling } = runtime;
  const wanted = manifests(config, runtime.webhook);
  for (const body of wanted) await onceAdmitted(runtime, () => applyManifest(kube, body));
  const wantedPaths = wanted.map(manifestPath);
  for (const path of everyManifest().map(manifestPath)) if (!wantedPaths.includes(path)) await kube.remove(path);
  if (!config.health.drainOnScaleIn && !config.dryRun)
    await runUndos(await hookUndos(runtime, await autoScaling.clusterGroups()));
}
