import { Annotations } from 'aws-cdk-lib';
import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import type { CfnFunction } from 'aws-cdk-lib/aws-lambda';
import type { Construct, IDependable } from 'constructs';
import type { Config } from '../shared/config/schema.js';
import { refuse } from '../shared/input/problems.js';
import { endpointsNeeded } from '../shared/install/endpoints.js';
import type { NodeMedicProps } from './props.js';

/** Where the functions run. All is absent if that is outside any VPC. */
export interface Placement {
  vpcConfig?: CfnFunction.VpcConfigProperty;
  connections?: Connections;
  /** What must exist before a function can reach anything. */
  prerequisites?: IDependable[];
}

const NO_WAY_OUT =
  'gives the functions public subnets, or none. A function has no public address, so there it reaches nothing and the deployment would hang. Choose private subnets with a NAT gateway or VPC endpoints; or, if the cluster has a public endpoint, leave vpc out';

export function placeFunctions(scope: Construct, props: NodeMedicProps, config: Config): Placement {
  const { vpc, vpcSubnets } = props;
  const { network } = config;
  if (!vpc) return { vpcConfig: network && { subnetIds: network.subnets, securityGroupIds: network.securityGroups } };

  const { subnets, subnetIds, hasPublic, isPendingLookup, internetConnectivityEstablished } =
    vpc.selectSubnets(vpcSubnets);
  if (!isPendingLookup && (hasPublic || subnets.length === 0))
    refuse([{ path: [vpcSubnets ? 'vpcSubnets' : 'vpc'], message: NO_WAY_OUT }], () => scope.node.path);
  if (subnets.some((subnet) => vpc.isolatedSubnets.includes(subnet)))
    Annotations.of(scope).addWarningV2(
      'node-medic:isolatedSubnets',
      `The functions' subnets have no NAT gateway, so the VPC needs endpoints for ${endpointsNeeded(config).join(', ')}.`,
    );
  const securityGroups = props.securityGroups ?? [
    new SecurityGroup(scope, 'SecurityGroup', { vpc, description: 'node-medic functions' }),
  ];
  return {
    vpcConfig: { subnetIds, securityGroupIds: securityGroups.map(({ securityGroupId }) => securityGroupId) },
    connections: new Connections({ securityGroups }),
    prerequisites: [internetConnectivityEstablished, ...securityGroups],
  };
}
