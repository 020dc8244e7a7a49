import { Validations } from 'aws-cdk-lib';
import { FunctionUrlAuthType } from 'aws-cdk-lib/aws-lambda';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { ENV } from '../shared/run/environment.js';
import type { StackContext } from './context.js';
import { MedicFunction } from './medic-function.js';

/** The webhook. The API server cannot sign requests for AWS, so a secret path takes the place of IAM. */
export class Admission extends MedicFunction {
  readonly url: string;
  readonly secret: Secret;
  /** A dynamic reference: CloudFormation fills it in, so the secret is not in the template and no role reads it. */
  readonly secretReference: string;

  constructor(scope: Construct, context: StackContext) {
    super(scope, 'admission', context);
    this.secret = new Secret(this, 'Path', {
      description: "The path of node-medic's webhook",
      generateSecretString: { passwordLength: 48, excludePunctuation: true },
    });
    Validations.of(this.secret).acknowledge({
      id: 'AwsSolutions-SMG4',
      reason:
        'The path only keeps strangers from calling a function that has no access to anything; rotating it would need a deployment.',
    });
    this.secretReference = this.secret.secretValue.unsafeUnwrap();
    this.function.addEnvironment(ENV.webhookSecret, this.secretReference);
    this.url = this.function.addFunctionUrl({ authType: FunctionUrlAuthType.NONE }).url;
  }
}
