import { existsSync } from 'node:fs';
import { InputError } from '../basics/errors.js';
import { readSingleDocument } from '../input/document.js';
import { MAX_BYTES } from '../input/limits.js';
import type { Locate } from '../input/problems.js';
import { parseConfig } from './parse.js';
import { type Config, type ConfigInput, configSchema } from './schema.js';

export const DEFAULT_FILES = ['node-medic.yaml', 'node-medic.yml', 'node-medic.json'];

export interface LoadedConfig {
  /** The file that was read, if there was one. */
  file?: string;
  input: ConfigInput;
  config: Config;
  locate: Locate;
}

export function assertClusterName(cluster: string | undefined): void {
  const badName = configSchema.shape.cluster.safeParse(cluster).error?.issues[0];
  if (badName) throw new InputError(`cluster "${cluster}": ${badName.message}`);
}

/** Reads `file`, or node-medic.yaml if there is one. `cluster` overrides the file's. */
export async function loadConfig(file: string | undefined, cluster?: string): Promise<LoadedConfig> {
  assertClusterName(cluster);
  const path = file ?? DEFAULT_FILES.find((name) => existsSync(name));
  const document = path === undefined ? undefined : await readSingleDocument(path, { maxBytes: MAX_BYTES.config });
  const locate = document?.locate ?? (() => 'defaults');
  const config = parseConfig(document?.value, locate);
  const override = cluster === undefined ? {} : { cluster };
  return {
    file: path,
    input: { ...(document?.value as ConfigInput), ...override },
    config: { ...config, ...override },
    locate,
  };
}
