import { EC2 } from '@aws-sdk/client-ec2';
import { SNS } from '@aws-sdk/client-sns';
import { expect, it, onTestFinished } from 'vitest';
import { serve } from '../../sandbox/endpoints.js';
import { CLUSTER, REGION } from '../../sandbox/loopback.js';
import { World } from '../../sandbox/world.js';
import { cli } from '../support/cli.js';
import { startMoto } from './moto.js';

/** Gives a function that runs doctor on a file that is not deployed yet, with EC2 and SNS in moto, and gives one check's findings. */
async function doctorFor(moto, check) {
  const world = new World({});
  const { awsUrl, close } = await serve(world);
  onTestFinished(close);
  await world.start();
  const env = { AWS_ENDPOINT_URL: awsUrl, AWS_ENDPOINT_URL_EC2: moto.url, AWS_ENDPOINT_URL_SNS: moto.url };
  return async (config) => {
    const files = { 'node-medic.yaml': { cluster: CLUSTER, ...config } };
    const { findings, notRun } = (await cli('doctor -o json', { env, files })).json;
    expect(notRun).not.toContain(check);
    return findings
      .filter((finding) => finding.check === check)
      .map(({ level, message, fix }) => `${level} ${message} ${fix}`);
  };
}

it('doctor finds subnets from which a function reaches nothing', async () => {
  const moto = await startMoto();
  const doctor = await doctorFor(moto, 'FunctionSubnets');
  const about = (...subnets) => doctor({ network: { subnets, securityGroups: ['sg-0abc1234'] } });
  const ec2 = new EC2({ endpoint: moto.url });
  const { VpcId } = (await ec2.createVpc({ CidrBlock: '10.0.0.0/16' })).Vpc;
  const routeOut = (RouteTableId, through) =>
    ec2.createRoute({ RouteTableId, DestinationCidrBlock: '0.0.0.0/0', ...through });
  const addSubnet = async (index) =>
    (await ec2.createSubnet({ VpcId, CidrBlock: `10.0.${index}.0/24` })).Subnet.SubnetId;
  async function addTable(SubnetId) {
    const { RouteTableId } = (await ec2.createRouteTable({ VpcId })).RouteTable;
    await ec2.associateRouteTable({ RouteTableId, SubnetId });
    return RouteTableId;
  }

  // As in a default VPC, the public subnet has no table of its own.
  const [open, behindNat, isolated] = [await addSubnet(0), await addSubnet(1), await addSubnet(2)];
  const [main] = (await ec2.describeRouteTables({ Filters: [{ Name: 'vpc-id', Values: [VpcId] }] })).RouteTables;
  await routeOut(main.RouteTableId, {
    GatewayId: (await ec2.createInternetGateway({})).InternetGateway.InternetGatewayId,
  });
  const { NatGatewayId } = (await ec2.createNatGateway({ SubnetId: open })).NatGateway;
  await routeOut(await addTable(behindNat), { NatGatewayId });
  await addTable(isolated);

  expect(await about(behindNat)).toEqual([]);
  expect(await about(behindNat, open)).toEqual([expect.stringMatching(`^error .* public subnets \\(${open}\\)`)]);
  const addEndpoint = (service) => ec2.createVpcEndpoint({ VpcId, ServiceName: `com.amazonaws.${REGION}.${service}` });
  for (const service of ['eks', 'events']) await addEndpoint(service);
  expect(await about(isolated)).toEqual([expect.stringContaining('add VPC endpoints for autoscaling, s3.')]);
  for (const service of ['autoscaling', 's3']) await addEndpoint(service);
  expect(await about(isolated)).toEqual([]);
});

it('doctor finds an alarm topic that no alarm would reach, and is content once its advice is followed', async () => {
  const moto = await startMoto();
  const doctor = await doctorFor(moto, 'AlarmTopic');
  const sns = new SNS({ endpoint: moto.url });
  const { TopicArn } = await sns.createTopic({ Name: 'mine' });
  async function aboutTopicWith(attributes) {
    for (const [AttributeName, AttributeValue] of Object.entries<string>(attributes))
      await sns.setTopicAttributes({ TopicArn, AttributeName, AttributeValue });
    return doctor({ alarmTopicArn: TopicArn });
  }
  const policyOf = (...Statement) => JSON.stringify({ Version: '2012-10-17', Statement });
  const publish = { Action: 'sns:Publish', Resource: TopicArn };
  const onlyTls = {
    ...publish,
    Effect: 'Deny',
    Principal: '*',
    Condition: { Bool: { 'aws:SecureTransport': 'false' } },
  };
  const alarms = { ...publish, Effect: 'Allow', Principal: { Service: 'cloudwatch.amazonaws.com' } };

  expect(await aboutTopicWith({})).toEqual([]);
  expect(await aboutTopicWith({ Policy: policyOf(onlyTls), KmsMasterKeyId: 'alias/aws/sns' })).toEqual([
    expect.stringContaining('does not let CloudWatch publish'),
    expect.stringContaining('is encrypted with alias/aws/sns'),
  ]);
  expect(await aboutTopicWith({ Policy: policyOf(onlyTls, alarms), KmsMasterKeyId: 'alias/mine' })).toEqual([]);
  const elsewhere = TopicArn.replace(REGION, 'eu-west-1');
  expect(await doctor({ alarmTopicArn: elsewhere })).toEqual([expect.stringContaining('is in eu-west-1')]);
});
