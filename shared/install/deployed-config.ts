import { createHash } from 'node:crypto';
import type { ConfigMap } from 'kubernetes-types/core/v1.js';
import type { StringMap } from '../basics/collections.js';
import type { Config } from '../config/schema.js';
import { OUR_CONFIG_MAPS } from '../kube/api.js';
import type { KubeClient } from '../kube/client.js';
import { DEPLOYED_CONFIG, NAMESPACE } from '../names/keys.js';
import { UnreadableError } from '../state/stored.js';

const digestOf = (text: string): string => createHash('sha256').update(text).digest('hex');

/** A copy of the configuration for the command line to read. No function reads it. */
export function deployedConfigData(config: Config): StringMap {
  const json = JSON.stringify(config);
  return { 'config.json': json, sha256: digestOf(json) };
}

/** Whether the deployed release has rolls. Such a release stores `removal.soak`, even if nobody has set it. */
export async function isDeployedWithRolls(kube: KubeClient): Promise<boolean> {
  const configMap = await kube.get<ConfigMap>(`${OUR_CONFIG_MAPS}/${DEPLOYED_CONFIG}`);
  return JSON.parse(configMap?.data?.['config.json'] ?? '{}').removal?.soak !== undefined;
}

/** The stored form is already parsed, so the schema cannot check it. A digest shows that nobody has edited it. */
export async function readDeployedConfig(kube: KubeClient, defaults: Config): Promise<Config | undefined> {
  const configMap = await kube.get<ConfigMap>(`${OUR_CONFIG_MAPS}/${DEPLOYED_CONFIG}`);
  if (!configMap) return undefined;
  const { 'config.json': json = '', sha256 } = configMap.data ?? {};
  if (digestOf(json) !== sha256)
    throw new UnreadableError(
      `ConfigMap ${NAMESPACE}/${DEPLOYED_CONFIG} was edited by hand, which changes no function`,
    );
  // An earlier release knew fewer keys.
  const stored: Config = JSON.parse(json);
  return {
    ...defaults,
    ...stored,
    removal: { ...defaults.removal, ...stored.removal },
    health: { ...defaults.health, ...stored.health },
  };
}
