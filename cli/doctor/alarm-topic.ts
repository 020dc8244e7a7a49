import { GetTopicAttributesCommand, SNSClient } from '@aws-sdk/client-sns';
import { type AwsOptions, clientConfig } from '../../shared/aws/connect.js';
import { fitsPattern } from '../../shared/basics/text.js';
import { AWS_SNS_KEY, CLOUDWATCH } from '../../shared/names/aws.js';
import { error, type Problem } from './check.js';

type OneOrMany<Item> = Item | Item[];

interface Statement {
  Effect: string;
  Action?: OneOrMany<string>;
  Principal?: '*' | { AWS?: OneOrMany<string>; Service?: OneOrMany<string> };
}

/** Conditions are not judged: SNS's default policy admits everyone, on the condition of being in the account. */
function admitsCloudWatch({ Effect, Action = [], Principal = {} }: Statement): boolean {
  const who = Principal === '*' ? ['*'] : [Principal.AWS, Principal.Service].flat();
  const mayPublish = [Action].flat().some((action) => fitsPattern(action.toLowerCase(), 'sns:publish'));
  return Effect === 'Allow' && mayPublish && (who.includes('*') || who.includes(CLOUDWATCH));
}

/** Whether alarms can reach a topic that the stack knows only by its ARN, and so cannot open to them. */
export async function alarmTopicProblems(TopicArn: string, aws: AwsOptions): Promise<Problem[]> {
  const client = new SNSClient(clientConfig(aws));
  const [, , , region] = TopicArn.split(':');
  if (region !== (await client.config.region()))
    return [error(`alarmTopicArn is in ${region}, so no alarm arrives.`, "Name a topic in the cluster's Region.")];

  const { Attributes = {} } = await client.send(new GetTopicAttributesCommand({ TopicArn }));
  const policy: { Statement?: OneOrMany<Statement> } = JSON.parse(Attributes.Policy ?? '{}');
  const problems: Problem[] = [];
  if (![policy.Statement ?? []].flat().some(admitsCloudWatch))
    problems.push(
      error(
        "The alarm topic's policy does not let CloudWatch publish, so no alarm arrives.",
        `Add a statement to it that allows the service ${CLOUDWATCH} the action sns:Publish.`,
      ),
    );
  if (Attributes.KmsMasterKeyId?.endsWith(AWS_SNS_KEY))
    problems.push(
      error(
        `The alarm topic is encrypted with ${AWS_SNS_KEY}, which CloudWatch cannot use, so no alarm arrives.`,
        `Use a key of your own, whose policy allows the service ${CLOUDWATCH} kms:Decrypt and kms:GenerateDataKey*.`,
      ),
    );
  return problems;
}
