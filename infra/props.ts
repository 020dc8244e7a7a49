import { Token } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { isObject } from '../shared/basics/collections.js';
import { parseConfig } from '../shared/config/parse.js';
import type { Config, ConfigInput } from '../shared/config/schema.js';
import { type Locate, type Problem, refuse } from '../shared/input/problems.js';

/** The keys of node-medic.yaml, and the things that only a CDK program can give. */
export interface NodeMedicProps extends ConfigInput {
  /** The name of the EKS cluster. */
  readonly cluster: string;
  /**
   * Runs the functions in this VPC, for a private endpoint. Pools with `create` default to its private subnets.
   * @default - outside any VPC
   */
  readonly vpc?: IVpc;
  /** @default - the VPC's private subnets */
  readonly vpcSubnets?: SubnetSelection;
  /**
   * The cluster's security group must let these in on port 443.
   * @default - a new security group, available as `connections`
   */
  readonly securityGroups?: ISecurityGroup[];
  /** @default - a new topic */
  readonly alarmTopic?: ITopic;
}

function findTokens(value: unknown, path: PropertyKey[] = []): PropertyKey[][] {
  if (Token.isUnresolved(value)) return [path];
  if (Array.isArray(value)) return value.flatMap((item, index) => findTokens(item, [...path, index]));
  return isObject(value) ? Object.entries(value).flatMap(([key, item]) => findTokens(item, [...path, key])) : [];
}

/** Checks what the schema cannot: that the configuration is enough to deploy. */
export function deploymentProblems(config: Config, hasVpc: boolean): Problem[] {
  const message =
    "is needed to create a group: list the subnet ids for its nodes, or give the construct a vpc. The cluster's own: aws eks describe-cluster --query cluster.resourcesVpcConfig.subnetIds";
  const hasDefault = hasVpc || config.network !== undefined;
  return config.pools.flatMap(({ create }, index) =>
    create && !create.subnets && !hasDefault ? [{ path: ['pools', index, 'create', 'subnets'], message }] : [],
  );
}

export function configOfProps(
  { vpc, vpcSubnets, securityGroups, alarmTopic, cluster, ...input }: NodeMedicProps,
  locate: Locate,
): Config {
  const problems: Problem[] = findTokens(input).map((path) => ({
    path,
    message: 'must be known at synth; only cluster and the CDK props take tokens',
  }));
  if (!cluster) problems.push({ path: ['cluster'], message: 'is needed to deploy' });
  if (!vpc && (vpcSubnets || securityGroups))
    problems.push({ path: ['vpc'], message: 'is needed with vpcSubnets and securityGroups' });
  if (vpc && input.network) problems.push({ path: ['network'], message: 'and vpc both place the functions; give one' });
  if (alarmTopic && input.alarmTopicArn)
    problems.push({ path: ['alarmTopicArn'], message: 'and alarmTopic both name the topic; give one' });
  if (problems.length > 0) refuse(problems, locate);

  const config = parseConfig({ ...input, cluster: Token.isUnresolved(cluster) ? undefined : cluster }, locate);
  const missing = deploymentProblems(config, vpc !== undefined);
  return missing.length > 0 ? refuse(missing, locate) : config;
}
