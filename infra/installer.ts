import { createHash } from 'node:crypto';
import { CustomResource, Duration, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { installerActions } from '../shared/install/access.js';
import { manifests } from '../shared/install/manifests.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { ENV } from '../shared/run/environment.js';
import type { Admission } from './admission.js';
import type { StackContext } from './context.js';
import { MedicFunction } from './medic-function.js';

const PATIENCE = Duration.seconds(TIMEOUT_SECONDS.installer + 60);

/** Applies the manifests when a deployment changes them or it is woken, and uninstalls when the stack is deleted. */
export class Installer extends MedicFunction {
  readonly resource: CustomResource;

  constructor(scope: Construct, context: StackContext, admission: Admission | undefined) {
    // A request that ran after CloudFormation gave up on it could install or uninstall behind the stack's back.
    super(scope, 'installer', context, { retryAttempts: 0, maxEventAge: PATIENCE });
    const { config, cluster } = context;
    const policyArn = `arn:${Stack.of(this).partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy`;
    this.grantAccess(installerActions(config), { accessPolicies: [{ policyArn, accessScope: { type: 'cluster' } }] });
    this.runOnWake('installer');
    this.keepActive({});
    if (admission)
      this.function
        .addEnvironment(ENV.webhookUrl, admission.url)
        .addEnvironment(ENV.webhookSecret, admission.secretReference);

    const inputs = JSON.stringify([manifests(config, () => ({ url: '' })), config.health.drainOnScaleIn]);
    this.resource = new CustomResource(this, 'Installation', {
      resourceType: 'Custom::NodeMedicInstallation',
      serviceToken: this.function.functionArn,
      serviceTimeout: PATIENCE,
      // The function reads none of these. They make CloudFormation call it when something has changed.
      properties: {
        Cluster: cluster,
        WebhookUrl: admission?.url,
        Digest: createHash('sha256').update(inputs).digest('hex'),
      },
    });
    this.resource.node.addDependency(this.function);
  }
}
