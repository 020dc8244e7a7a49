import {
  DescribeSubnetsCommand,
  EC2Client,
  paginateDescribeRouteTables,
  paginateDescribeVpcEndpoints,
  type RouteTable,
} from '@aws-sdk/client-ec2';
import { type AwsOptions, clientConfig } from '../../shared/aws/connect.js';
import { nameSome } from '../../shared/basics/text.js';
import type { Config } from '../../shared/config/schema.js';
import { endpointsNeeded } from '../../shared/install/endpoints.js';
import { error, type Problem } from './check.js';

const inVpc = (vpcId: string) => ({ Filters: [{ Name: 'vpc-id', Values: [vpcId] }] });

async function routeTablesOf(client: EC2Client, vpcId: string): Promise<RouteTable[]> {
  const tables: RouteTable[] = [];
  for await (const page of paginateDescribeRouteTables({ client }, inVpc(vpcId)))
    tables.push(...(page.RouteTables ?? []));
  return tables;
}

/** The last part of each endpoint's service, such as `eks`. */
async function endpointsOf(client: EC2Client, vpcId: string): Promise<(string | undefined)[]> {
  const services: (string | undefined)[] = [];
  for await (const { VpcEndpoints = [] } of paginateDescribeVpcEndpoints({ client }, inVpc(vpcId)))
    services.push(...VpcEndpoints.map(({ ServiceName }) => ServiceName?.split('.').at(-1)));
  return services;
}

function kindOf(subnet: string, tables: RouteTable[]): 'public' | 'private' | 'isolated' {
  const table =
    tables.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnet)) ??
    tables.find(({ Associations }) => Associations?.some(({ Main }) => Main));
  const wayOut = table?.Routes?.find(({ DestinationCidrBlock }) => DestinationCidrBlock === '0.0.0.0/0');
  if (!wayOut || wayOut.State === 'blackhole') return 'isolated';
  return wayOut.GatewayId?.startsWith('igw-') ? 'public' : 'private';
}

/** Whether functions in these subnets can reach AWS. If not, the installer cannot even tell CloudFormation so. */
export async function subnetProblems(subnets: string[], config: Config, aws: AwsOptions): Promise<Problem[]> {
  const client = new EC2Client(clientConfig(aws));
  const { Subnets = [] } = await client.send(new DescribeSubnetsCommand({ SubnetIds: subnets }));
  const [vpcId = '', otherVpc] = new Set(Subnets.map(({ VpcId }) => VpcId));
  if (otherVpc)
    return [error(`network.subnets are in both ${vpcId} and ${otherVpc}.`, 'List subnets of one VPC only.')];

  const tables = await routeTablesOf(client, vpcId);
  const open = subnets.filter((subnet) => kindOf(subnet, tables) === 'public');
  if (open.length > 0)
    return [
      error(
        `network.subnets has public subnets (${nameSome(open)}). A function has no public address, so there it reaches nothing, and a deployment hangs.`,
        "List private subnets with a NAT gateway. If the cluster's endpoint is public, you can leave network out.",
      ),
    ];

  const isolated = subnets.filter((subnet) => kindOf(subnet, tables) === 'isolated');
  if (isolated.length === 0) return [];
  const present = await endpointsOf(client, vpcId);
  const missing = endpointsNeeded(config).filter((service) => !present.includes(service));
  if (missing.length === 0) return [];
  return [
    error(
      `network.subnets has subnets with no route out of the VPC (${nameSome(isolated)}), so the functions cannot reach AWS.`,
      `Route them through a NAT gateway, or add VPC endpoints for ${missing.join(', ')}.`,
    ),
  ];
}
