import { type App, Stack, type StackProps } from 'aws-cdk-lib';
import { InputError } from '../shared/basics/errors.js';
import type { LoadedConfig } from '../shared/config/load.js';
import { refuse } from '../shared/input/problems.js';
import { NodeMedic } from './node-medic.js';
import { deploymentProblems } from './props.js';
import { stackNameOf } from './stack-name.js';

/** The stack for a node-medic.yaml. `cdk deploy` and `node-medic template` share it, so they deploy the same. */
export function addStack(app: App, { input, config, locate }: LoadedConfig, props: StackProps = {}): Stack {
  const { cluster } = config;
  if (!cluster) throw new InputError('no cluster: pass -c cluster=NAME, or set cluster in node-medic.yaml');
  const problems = deploymentProblems(config, false);
  if (problems.length > 0) refuse(problems, locate);
  const stack = new Stack(app, stackNameOf(cluster), {
    description: `Keeps the nodes of EKS cluster ${cluster} healthy`,
    ...props,
  });
  new NodeMedic(stack, 'NodeMedic', { ...input, cluster });
  return stack;
}
