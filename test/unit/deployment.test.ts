import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Alias, Key } from 'aws-cdk-lib/aws-kms';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { describe, expect, it } from 'vitest';
import { NodeMedic } from '../../infra/index.js';
import { aStack, EVERYTHING, resourcesOf, synth } from '../support/stack.js';

const NETWORK = { subnets: ['subnet-0123456789abcdef0'], securityGroups: ['sg-0123456789abcdef0'] };
const TOPIC_ARN = 'arn:aws:sns:us-east-1:123456789012:chat';

const vpcOf = (stack, subnetType) => new Vpc(stack, 'Vpc', { subnetConfiguration: [{ name: 'only', subnetType }] });

/** What a policy lets CloudWatch do. */
const forCloudWatch = ({ Statement }) =>
  Statement.filter(({ Principal }) => Principal.Service === 'cloudwatch.amazonaws.com').flatMap(({ Action }) => Action);

const warningsOf = (stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.anyValue())
    .map(({ entry }) => entry.data);

describe('the first real deployment', () => {
  it('refuses a VPC that has only public subnets, and a choice of public ones', () => {
    const [first, second] = [aStack(), aStack()];
    expect(() => synth({ vpc: vpcOf(first, SubnetType.PUBLIC) }, first)).toThrow(/vpc: gives the functions public/);
    const props = { vpc: new Vpc(second, 'Vpc'), vpcSubnets: { subnetType: SubnetType.PUBLIC } };
    expect(() => synth(props, second)).toThrow(/vpcSubnets: gives the functions public/);
  });

  it('names the endpoints that isolated subnets need', () => {
    const stack = aStack();
    synth({ vpc: vpcOf(stack, SubnetType.PRIVATE_ISOLATED), notices: true }, stack);
    expect(warningsOf(stack).join()).toMatch(/endpoints for autoscaling, (ec2, )?eks, events, s3, sns\./);
  });

  it('keeps the alarms on sweeps quiet until the first sweeps have had their time', () => {
    const alarms = synth(EVERYTHING).all('CloudWatch::Alarm');
    const onSilence = alarms.filter(({ TreatMissingData }) => TreatMissingData === 'breaching');
    expect(onSilence.map(({ AlarmName }) => AlarmName.split('-').at(-1)).sort()).toEqual(['NoPoolSweep', 'NoSweep']);
    for (const { WarmUpConfiguration, DependsOn } of onSilence) {
      expect(WarmUpConfiguration).toEqual({ WarmUpPeriodDurationInMinutes: 10 });
      expect(DependsOn.join()).toMatch(/PoolsSchedule.*ReaperSchedule/);
    }
  });

  it("lets the sweepers wake themselves past Lambda's loop detection", () => {
    const { all } = synth(EVERYTHING);
    for (const name of ['Reaper', 'Pools'])
      expect(all('Lambda::Function', name)).toMatchObject([{ RecursiveLoop: 'Allow' }]);
  });

  it('updates the functions that call the cluster only after the installer has applied their roles', () => {
    const { all } = synth(EVERYTHING);
    for (const name of ['Intake', 'Reaper', 'Pools'])
      expect(all('Lambda::Function', name)[0].DependsOn.join(), name).toContain('Installation');
  });

  it("subscribes to a Capacity Reservation's warnings whenever it does to Spot's", () => {
    const warnings = (health) =>
      synth({ health })
        .all('Events::Rule')
        .flatMap(({ EventPattern }) => EventPattern?.['detail-type'] ?? [])
        .filter((type) => type.endsWith('Interruption Warning'));
    expect([warnings({}), warnings({ spotInterruption: 'ignore' })]).toEqual([
      ['EC2 Spot Instance Interruption Warning', 'EC2 Capacity Reservation Instance Interruption Warning'],
      [],
    ]);
  });

  it("never has Lambda repeat the installer's run, the first one included", () => {
    const { all, template } = synth();
    const [config] = all('Lambda::EventInvokeConfig', 'Installer');
    expect(config).toMatchObject({ MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 660 });
    const installation = Object.values<any>(template.Resources).find(({ Type }) => Type.startsWith('Custom::'));
    expect(installation.DependsOn).toContain(config.id);
  });

  it('calls every function in a VPC at least daily, so that none goes inactive', () => {
    const { all } = synth({ ...EVERYTHING, network: NETWORK });
    const scheduled = all('Events::Rule')
      .filter(({ ScheduleExpression }) => /^rate\(1 (minute|day)\)$/.test(ScheduleExpression))
      .map(({ Targets }) => Targets[0].Arn['Fn::GetAtt'][0]);
    const inVpc = all('Lambda::Function').filter(({ VpcConfig }) => VpcConfig);
    expect(scheduled.sort()).toEqual(inVpc.map(({ id }) => id).sort());
    expect(synth().all('Events::Rule', 'KeepActive')).toEqual([]);
  });

  it('gives the installer the whole configuration, so that doctor later sees what was deployed', () => {
    const props = { network: NETWORK, alarmTopicArn: TOPIC_ARN, pools: [EVERYTHING.pools[1]] };
    const [{ Environment }] = synth(props).all('Lambda::Function', 'Installer');
    expect(JSON.parse(Environment.Variables.NODE_MEDIC_CONFIG)).toMatchObject(props);
  });

  it('keeps logs for logRetention, and refuses a time that CloudWatch Logs lacks', () => {
    const daysOf = (props) => [
      ...new Set(
        synth(props)
          .all('Logs::LogGroup')
          .map((each) => each.RetentionInDays),
      ),
    ];
    expect([daysOf({}), daysOf({ logRetention: '365d' })]).toEqual([[30], [365]]);
    expect(() => synth({ logRetention: '10d' })).toThrow(/logRetention: must be a time .* 7d, 14d/);
  });
});

describe('alarms arrive', () => {
  const KEY_USE = ['kms:Decrypt', 'kms:GenerateDataKey*'];

  it("at the stack's own topic, which is encrypted", () => {
    const { all } = synth();
    const [[key], [topic], [policy]] = [all('KMS::Key'), all('SNS::Topic'), all('SNS::TopicPolicy')];
    expect(topic.KmsMasterKeyId).toEqual({ 'Fn::GetAtt': [key.id, 'Arn'] });
    expect([forCloudWatch(policy.PolicyDocument), forCloudWatch(key.KeyPolicy)]).toEqual([['sns:Publish'], KEY_USE]);
  });

  it("at the user's topic with enforceSSL and a key", () => {
    const stack = aStack();
    const alarmTopic = new Topic(stack, 'Mine', { enforceSSL: true, masterKey: new Key(stack, 'MyKey') });
    const { all } = synth({ alarmTopic }, stack);
    expect(all('SNS::TopicPolicy').map(({ PolicyDocument }) => forCloudWatch(PolicyDocument))).toEqual([
      ['sns:Publish'],
    ]);
    expect(all('KMS::Key').map(({ KeyPolicy }) => forCloudWatch(KeyPolicy))).toEqual([KEY_USE]);
  });

  it("at the user's topic that gets a policy only afterwards", () => {
    const stack = aStack();
    const alarmTopic = new Topic(stack, 'Mine');
    new NodeMedic(stack, 'Medic', { cluster: 'prod', alarmTopic });
    const principals = [new AccountRootPrincipal()];
    alarmTopic.addToResourcePolicy(new PolicyStatement({ principals, actions: ['sns:Subscribe'], resources: ['*'] }));
    const [{ PolicyDocument }] = resourcesOf(Template.fromStack(stack).toJSON(), 'SNS::TopicPolicy');
    expect(forCloudWatch(PolicyDocument)).toEqual(['sns:Publish']);
  });

  it("without replacing a topic's default policy, which its other publishers rely on", () => {
    const stack = aStack();
    expect(synth({ alarmTopic: new Topic(stack, 'Mine') }, stack).all('SNS::TopicPolicy')).toEqual([]);
    expect(synth({ alarmTopicArn: TOPIC_ARN }).all('SNS::TopicPolicy')).toEqual([]);
  });

  it('or synth warns of a key whose policy it cannot change', () => {
    const stack = aStack();
    const masterKey = Alias.fromAliasName(stack, 'AwsKey', 'alias/aws/sns');
    synth({ alarmTopic: new Topic(stack, 'Mine', { masterKey }) }, stack);
    expect(warningsOf(stack).join()).toContain("No alarm arrives unless the policy of alarmTopic's key");
  });
});

describe('notices', () => {
  function noticesOf(notices) {
    const { all, template, statementsOf } = synth({ notices });
    const [{ Environment }] = all('Lambda::Function', 'Reaper');
    return {
      created: all('SNS::Topic', 'Notice'),
      variable: Environment.Variables.NODE_MEDIC_NOTICE_TOPIC_ARN,
      output: template.Outputs.NoticeTopicArn?.Value,
      rights: statementsOf('reaper').filter(({ Action }) => /^(sns|kms):/.test(Action)),
    };
  }

  it('cost nothing and grant nothing when they are off', () => {
    expect(noticesOf(false)).toEqual({ created: [], rights: [] });
  });

  it('go to a new encrypted topic, the only one that the reaper may publish to', () => {
    const { created, ...rest } = noticesOf(true);
    expect(JSON.stringify(created[0].KmsMasterKeyId)).toContain('alias/aws/sns');
    const arn = { Ref: created[0].id };
    expect(rest).toMatchObject({ variable: arn, output: arn, rights: [{ Action: 'sns:Publish', Resource: arn }] });
  });

  it('go to a given topic, whose key the reaper may use for that topic alone', () => {
    expect(noticesOf(TOPIC_ARN)).toMatchObject({
      created: [],
      variable: TOPIC_ARN,
      output: TOPIC_ARN,
      rights: [
        { Action: 'sns:Publish', Resource: TOPIC_ARN },
        { Condition: { StringEquals: { 'kms:EncryptionContext:aws:sns:topicArn': TOPIC_ARN } } },
      ],
    });
  });

  it.each(['chat', `${TOPIC_ARN}.fifo`, 'arn:aws:sns:us-east-1:123456789012:*', 1])('refuse %j', (notices) => {
    expect(() => synth({ notices })).toThrow('notices: must be true, false or the ARN of a standard SNS topic');
  });
});

describe('health.alerts', () => {
  it('has a topic only with a rule, and that feeds the queue in its envelope', () => {
    expect(JSON.stringify(synth().template)).not.toContain('Alertmanager');
    const { all, template } = synth({ health: { alerts: [{ name: 'Node*' }] } });
    const [[subscription], [queue]] = [all('SNS::Subscription'), all('SQS::Queue', 'IntakeQueue')];
    expect(subscription).toMatchObject({
      TopicArn: template.Outputs.AlertmanagerTopicArn.Value,
      Endpoint: { 'Fn::GetAtt': [queue.id, 'Arn'] },
    });
    expect(all('SQS::Queue').map(({ MaximumMessageSize }) => MaximumMessageSize)).toEqual([2 ** 20, 2 ** 20]);
    expect(subscription.RawMessageDelivery).toBeUndefined();
    expect(JSON.stringify(all('SQS::QueuePolicy', 'IntakeQueue'))).toContain('sns.amazonaws.com');
  });
});
