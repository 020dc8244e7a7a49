import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Duration, RemovalPolicy, Validations } from 'aws-cdk-lib';
import { CfnAccessEntry, type CfnAccessEntryProps } from 'aws-cdk-lib/aws-eks';
import { Rule, type RuleProps, RuleTargetInput, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction as LambdaTarget } from 'aws-cdk-lib/aws-events-targets';
import { Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import {
  Architecture,
  type CfnFunction,
  Code,
  type FunctionOptions,
  Function as LambdaFunction,
  Runtime,
} from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import { DURATION_UNITS } from '../shared/basics/time.js';
import { accessOf, type ClusterFunction, subjectOf } from '../shared/install/access.js';
import { WAKE } from '../shared/names/events.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { PRODUCT } from '../shared/names/keys.js';
import type { StackContext } from './context.js';
import { acknowledgeWildcards, statementsFor, vpcStatement } from './permissions.js';

export type FunctionName = keyof typeof TIMEOUT_SECONDS;

// The package finds itself by name, so this holds in a checkout and wherever the build puts this file.
const BUNDLES = join(dirname(createRequire(import.meta.url).resolve('eks-node-medic/package.json')), 'dist/functions');

/** Well above the peak at 5,000 nodes (docs/performance.md), for the functions that list them. */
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
    protected readonly context: StackContext,
    options: FunctionOptions = {},
  ) {
    super(scope, name.charAt(0).toUpperCase() + name.slice(1));
    const logGroup = new LogGroup(this, 'Logs', {
      retention: context.config.logRetention / DURATION_UNITS.d,
      removalPolicy: RemovalPolicy.DESTROY,
    });
    this.role = new Role(this, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    logGroup.grantWrite(this.role);
    this.function = new LambdaFunction(this, 'Function', {
      description: `node-medic ${name} for ${context.cluster}`,
      code: Code.fromAsset(join(BUNDLES, name)),
      handler: 'index.handler',
      runtime: Runtime.NODEJS_24_X,
      architecture: Architecture.ARM_64,
      memorySize: MEMORY_MB[name],
      timeout: Duration.seconds(TIMEOUT_SECONDS[name]),
      environment: context.environment,
      layers: context.layers,
      role: this.role,
      logGroup,
      ...options,
    });
    Validations.of(this.function).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'The bundles are built for nodejs24.x, which is supported until 2028.',
    });
  }

  /** Lets the function into the cluster and the AWS actions. */
  protected grantAccess(actions: string[], entry: Partial<CfnAccessEntryProps>): void {
    const { cluster, vpcConfig } = this.context;
    for (const statement of statementsFor(this.node.scope ?? this, this.context, actions))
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

  protected grantAccessAs(name: ClusterFunction): void {
    this.grantAccess(accessOf(name, this.context.config).aws, { kubernetesGroups: [subjectOf(name)] });
  }

  protected runOn(id: string, props: RuleProps, input?: object): Rule {
    const target = new LambdaTarget(this.function, { event: input && RuleTargetInput.fromObject(input) });
    return new Rule(this, id, { ...props, targets: [target] });
  }

  protected runOnWake(target: FunctionName): void {
    const eventPattern = { source: [PRODUCT], detailType: [WAKE], detail: { target: [target] } };
    this.runOn('Wake', { eventBus: this.context.bus, eventPattern });
  }

  /** In a VPC, Lambda deactivates a function after 14 idle days and fails the next call. `input` must ask for no work. */
  protected keepActive(input: object): void {
    if (this.context.vpcConfig) this.runOn('KeepActive', { schedule: Schedule.rate(Duration.days(1)) }, input);
  }
}
