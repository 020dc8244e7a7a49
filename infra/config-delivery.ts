import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FileSystem } from 'aws-cdk-lib';
import { Code, LayerVersion } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import type { Config } from '../shared/config/schema.js';
import { ENV } from '../shared/run/environment.js';
import type { StackContext } from './context.js';

/** Lambda has 4 KB for all variables; the rest is for the cluster's name, a topic's ARN and the webhook's address. */
const INLINE_BYTES = 3000;
const FILE_NAME = 'node-medic.json';

/** Whole, because the installer copies it into the cluster for the command line. The cluster's name may be a token. */
const functionConfig = ({ cluster, ...rest }: Config): string => JSON.stringify(rest);

export function deliverConfig(
  scope: Construct,
  cluster: string,
  config: Config,
): Pick<StackContext, 'environment' | 'layers'> {
  const json = functionConfig(config);
  // CloudFormation would replace a dynamic reference in an annotation's text.
  if (Buffer.byteLength(json) <= INLINE_BYTES && !json.includes('{{'))
    return { environment: { [ENV.cluster]: cluster, [ENV.config]: json }, layers: [] };
  const folder = FileSystem.mkdtemp('node-medic-');
  writeFileSync(join(folder, FILE_NAME), json);
  const layer = new LayerVersion(scope, 'Config', {
    code: Code.fromAsset(folder),
    description: 'The configuration of node-medic',
  });
  return { environment: { [ENV.cluster]: cluster, [ENV.config]: `/opt/${FILE_NAME}` }, layers: [layer] };
}
