import type { Config } from '../config/schema.js';
import { accessOf, deployedFunctions } from './access.js';

/** The VPC endpoints that functions with no NAT gateway need. Each is named like the prefix of its actions. */
export function endpointsNeeded(config: Config): string[] {
  const actions = deployedFunctions(config).flatMap((name) => accessOf(name, config).aws);
  const services = new Set(actions.map((action) => action.replace(/:.*/, '')));
  // The installer answers CloudFormation through S3.
  if (config.installer) services.add('s3');
  return [...services].sort();
}
