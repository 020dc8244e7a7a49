import type { Machine } from '../cluster/machine.js';
import type { Timeline } from '../timeline.js';
import { AwsError } from './error.js';
import type { Group } from './groups.js';
import { describeVersions } from './launch-templates.js';

interface TagsRequest {
  Resources: string[];
  Tags: { Key: string; Value?: string }[];
}

interface Filter {
  Name: string;
  Values: string[];
}

export interface Subnet {
  id: string;
  /** Where its default route leads. Without one it uses the VPC's main table, which leads nowhere. */
  via?: 'nat' | 'internet';
}

const VPC = 'vpc-00000000000000001';
const LOCAL_ROUTE = { DestinationCidrBlock: '10.0.0.0/16', GatewayId: 'local', State: 'active' };
const TARGETS = { nat: { NatGatewayId: 'nat-00000000000000001' }, internet: { GatewayId: 'igw-00000000000000001' } };

/** EC2. Methods with a capital letter take and give the SDK's shapes. */
export class Ec2Model {
  subnets: Subnet[] = [];
  /** Called with each machine that is told to reboot. */
  onReboot = (_machine: Machine): unknown => undefined;

  constructor(
    private readonly machines: () => Machine[],
    private readonly fleet: { groups: Group[] },
    private readonly clock: Timeline,
  ) {}

  /** It only queues the request, takes no token against repeats, and ignores an instance that has gone. */
  RebootInstances({ InstanceIds }: { InstanceIds: string[] }): void {
    for (const machine of this.machines().filter(({ id }) => InstanceIds.includes(id))) {
      this.onReboot(machine);
      machine.reboots.push(this.clock.now());
    }
  }

  CreateTags({ Resources, Tags }: TagsRequest): void {
    if (Tags.some(({ Key }) => Key.startsWith('aws:')))
      throw new AwsError('InvalidParameterValue', "Tag keys starting with 'aws:' are reserved for internal use");
    for (const machine of Resources.map((id) => this.machine(id))) {
      const tags = { ...machine.tags, ...Object.fromEntries(Tags.map(({ Key, Value = '' }) => [Key, Value])) };
      if (Object.keys(tags).filter((key) => !key.startsWith('aws:')).length > 50)
        throw new AwsError('TagLimitExceeded', 'The maximum number of Tags for a resource has been reached.');
      machine.tags = tags;
    }
  }

  /** With no tags named, it deletes them all. */
  DeleteTags({ Resources, Tags = [] }: TagsRequest): void {
    const isNamed = (key: string, value: string): boolean =>
      Tags.length === 0
        ? !key.startsWith('aws:')
        : Tags.some(({ Key, Value = value }) => Key === key && Value === value);
    for (const machine of Resources.map((id) => this.machine(id)))
      machine.tags = Object.fromEntries(Object.entries(machine.tags).filter((tag) => !isNamed(...tag)));
  }

  DescribeLaunchTemplateVersions({
    LaunchTemplateId,
    Versions,
  }: {
    LaunchTemplateId?: string;
    Versions?: string[];
  }): object {
    return { LaunchTemplateVersions: describeVersions(this.fleet.groups, LaunchTemplateId, Versions) };
  }

  DescribeSubnets({ SubnetIds = this.subnets.map(({ id }) => id) }: { SubnetIds?: string[] }): object {
    const unknown = SubnetIds.find((id) => !this.subnets.some((subnet) => subnet.id === id));
    if (unknown) throw new AwsError('InvalidSubnetID.NotFound', `The subnet ID '${unknown}' does not exist`);
    return { Subnets: SubnetIds.map((SubnetId) => ({ SubnetId, VpcId: VPC })) };
  }

  DescribeRouteTables({ Filters = [] }: { Filters?: Filter[] }): object {
    const tables = [
      { Associations: [{ Main: true, SubnetId: undefined }], Routes: [LOCAL_ROUTE] },
      ...this.subnets.flatMap(({ id, via }) => {
        if (!via) return [];
        const route = { DestinationCidrBlock: '0.0.0.0/0', State: 'active', ...TARGETS[via] };
        return { Associations: [{ Main: false, SubnetId: id }], Routes: [LOCAL_ROUTE, route] };
      }),
    ];
    const found = tables.filter(({ Associations: [association] }) => {
      const fields: Record<string, unknown> = {
        'vpc-id': VPC,
        'association.main': association?.Main,
        'association.subnet-id': association?.SubnetId,
      };
      return Filters.every(({ Name, Values }) => Values.includes(String(fields[Name])));
    });
    return { RouteTables: found.map((table) => ({ ...table, VpcId: VPC })) };
  }

  private machine(id: string): Machine {
    const machine = this.machines().find((each) => each.id === id);
    if (!machine) throw new AwsError('InvalidInstanceID.NotFound', `The instance ID '${id}' does not exist`);
    return machine;
  }
}
