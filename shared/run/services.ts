import { AutoScaling, autoScalingClients } from '../aws/auto-scaling.js';
import { Bus } from '../aws/bus.js';
import { eksTransport } from '../aws/cluster-access.js';
import { type AwsOptions, eksClient, eventBridgeClient } from '../aws/connect.js';
import { Ec2 } from '../aws/ec2.js';
import { Nodegroups } from '../aws/nodegroups.js';
import type { Clock } from '../basics/time.js';
import { KubeClient } from '../kube/client.js';
import type { Transport } from '../kube/transport.js';
import type { Runtime } from './runtime.js';

/** What every function talks to. Apart from `connectGroups`, so that intake's bundle has no Auto Scaling client. */
export function connectCluster(
  cluster: string,
  clock: Clock,
  aws: AwsOptions = {},
  transport?: Transport,
): Pick<Runtime, 'kube' | 'bus'> {
  return {
    kube: new KubeClient(transport ?? eksTransport(eksClient(aws), cluster), clock),
    bus: new Bus(eventBridgeClient(aws), cluster),
  };
}

export function connectGroups(
  cluster: string,
  aws: AwsOptions = {},
): Pick<Runtime, 'autoScaling' | 'nodegroups' | 'ec2'> {
  return {
    autoScaling: new AutoScaling(autoScalingClients(aws), cluster),
    nodegroups: new Nodegroups(eksClient(aws), cluster),
    ec2: new Ec2(aws),
  };
}
