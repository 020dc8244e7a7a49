import { createHash } from 'node:crypto';
import { CustomResource, Duration, Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { installerActions } from '../shared/install/access.js';
import { manifests } from '../shared/install/manifests.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { ENV } from '../shared/run/environment.js';
import type { Admission } from './admission.js';
import { MedicFunction } from './medic-function.js';
import type { Setting } from './setting.js';

/** Applies the manifests on every deployment that changes them, and uninstalls when the stack is deleted. */
export class Installer extends MedicFunction {
  readonly resource: CustomResource;

  constructor(scope: Construct, setting: Setting, admission: Admission | undefined) {
    super(scope, 'installer', setting);
    const { config, cluster } = setting;
    const policyArn = `arn:${Stack.of(this).partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy`;
    this.admit(installerActions(config), { accessPolicies: [{ policyArn, accessScope: { type: 'cluster' } }] });
    if (admission)
      this.function
        .addEnvironment(ENV.webhookUrl, admission.url)
        .addEnvironment(ENV.webhookSecret, admission.secretReference);

    const inputs = JSON.stringify([manifests(config, () => ({ url: '' })), config.health.drainOnScaleIn]);
    this.resource = new CustomResource(this, 'Installation', {
      resourceType: 'Custom::NodeMedicInstallation',
      serviceToken: this.function.functionArn,
      serviceTimeout: Duration.seconds(TIMEOUT_SECONDS.installer + 60),
      // The function reads none of these. They make CloudFormation call it when something has changed.
      properties: {
        Cluster: cluster,
        WebhookUrl: admission?.url,
        Digest: createHash('sha256').update(inputs).digest('hex'),
      },
    });
  }
}
