import { fileURLToPath } from 'node:url';
import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib';
import { CfnAccessEntry, type CfnAccessEntryProps } from 'aws-cdk-lib/aws-eks';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import { Architecture, type CfnFunction, Code, Function as LambdaFunction, Runtime } from 'aws-cdk-lib/aws-lambda';
import { LogGroup, RetentionDays } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { accessOf, type ClusterFunction, subjectOf } from '../shared/install/access.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { acknowledgeWildcards, statementsFor, vpcStatement } from './permissions.js';
import type { Setting } from './setting.js';

export type FunctionName = keyof typeof TIMEOUT_SECONDS;

/** More than twice the peak at 5,000 nodes (docs/performance.md), for the functions that list them. */
const MEMORY_MB: Record<FunctionName, number> = {
  intake: 512,
  reaper: 512,
  pools: 512,
  installer: 512,
  admission: 256,
};

/** One Lambda function with a role and a log group of its own. */
export class MedicFunction extends Construct {
  readonly function: LambdaFunction;
  readonly role: Role;

  constructor(
    scope: Construct,
    name: FunctionName,
    protected readonly setting: Setting,
  ) {
    super(scope, name.charAt(0).toUpperCase() + name.slice(1));
    const logGroup = new LogGroup(this, 'Logs', {
      retention: RetentionDays.ONE_MONTH,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    this.role = new Role(this, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    logGroup.grantWrite(this.role);
    this.function = new LambdaFunction(this, 'Function', {
      description: `node-medic ${name} for ${setting.cluster}`,
      // This file runs from infra/ in a checkout and from dist/ in the package.
      code: Code.fromAsset(fileURLToPath(new URL(`../dist/functions/${name}`, import.meta.url))),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      memorySize: MEMORY_MB[name],
      timeout: Duration.seconds(TIMEOUT_SECONDS[name]),
      environment: setting.environment,
      layers: setting.layers,
      role: this.role,
      logGroup,
    });
    Validations.of(this.function).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'The bundles are built for nodejs24.x, which is supported until 2028.',
    });
  }

  /** Lets the function into the cluster and the AWS actions. */
  protected admit(actions: string[], entry: Partial<CfnAccessEntryProps>): void {
    const { cluster, vpcConfig } = this.setting;
    for (const statement of statementsFor(this.node.scope ?? this, cluster, actions))
      this.role.addToPrincipalPolicy(statement);
    if (vpcConfig) {
      this.role.addToPrincipalPolicy(vpcStatement());
      (this.function.node.defaultChild as CfnFunction).vpcConfig = vpcConfig;
    }
    this.function.node.addDependency(
      new CfnAccessEntry(this, 'AccessEntry', {
        clusterName: cluster,
        principalArn: this.role.roleArn,
        type: 'STANDARD',
        ...entry,
      }),
    );
    acknowledgeWildcards(this.role, cluster);
  }

  protected admitAs(name: ClusterFunction): void {
    this.admit(accessOf(name, this.setting.config).aws, { kubernetesGroups: [subjectOf(name)] });
  }
}
