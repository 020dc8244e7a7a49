import {
  type Cluster,
  DescribeAccessEntryCommand,
  type EKSClient,
  paginateListAccessEntries,
} from '@aws-sdk/client-eks';
import type { DaemonSet, Deployment } from 'kubernetes-types/apps/v1.js';
import pMap from 'p-map';
import { describeCluster } from '../../shared/aws/cluster-access.js';
import { type AwsOptions, eksClient } from '../../shared/aws/connect.js';
import { messageOf } from '../../shared/basics/errors.js';
import type { Config } from '../../shared/config/schema.js';
import { listDaemonSets, listNodes } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import type { NodeView } from '../../shared/kube/node.js';
import type { Group } from '../../shared/machines/group.js';
import { isOwnedBy } from '../../shared/machines/group.js';
import { listNodeClaims, type NodeClaim } from '../../shared/machines/karpenter.js';
import type { Runtime } from '../../shared/run/runtime.js';
import type { Ledger } from '../../shared/state/ledger.js';
import type { Lockable } from '../../shared/state/lock.js';
import { type Installed, isWebhook, readInstalled, wantedObjects } from '../cluster/drift.js';
import { type Inspection, inspectControls, inspectLedger, inspectPoolsLedger } from '../cluster/ledgers.js';
import { readUnwatched, type UnwatchedNode } from '../cluster/unwatched.js';

/** What the checks look at. Each is a promise of its own, so that one failed read spoils only the checks that need it. */
export interface Facts {
  config: Config & { cluster: string };
  /** What the next deployment would have: the file if there is one, and else `config`. */
  planned: Config;
  now: number;
  /** For what only one check reads. */
  kube: KubeClient;
  aws: AwsOptions;
  cluster: Promise<Cluster>;
  /** The Kubernetes groups of all access entries. */
  admittedGroups: Promise<string[]>;
  /** Every Auto Scaling group in the Region. */
  allGroups: Promise<Group[]>;
  groups: Promise<Group[]>;
  /** Why the Kubernetes API cannot be read from here, if it cannot. */
  unreachable: Promise<string | undefined>;
  nodes: Promise<NodeView[]>;
  daemonSets: Promise<DaemonSet[]>;
  deployments: Promise<Deployment[]>;
  /** Our objects, but for the webhook's configuration. */
  objects: Promise<Installed[]>;
  webhook: Promise<Installed[]>;
  /** Only with `removal.karpenter`. */
  nodeClaims: Promise<NodeClaim[]>;
  ledger: Promise<Inspection<Ledger>>;
  poolsLedger: Promise<Inspection<Lockable>>;
  controls: Promise<Inspection<object>>;
  unwatched: Promise<UnwatchedNode[]>;
}

async function admittedGroups(client: EKSClient, clusterName: string): Promise<string[]> {
  const principals: string[] = [];
  for await (const page of paginateListAccessEntries({ client }, { clusterName }))
    principals.push(...(page.accessEntries ?? []));
  const describe = (principalArn: string) => client.send(new DescribeAccessEntryCommand({ clusterName, principalArn }));
  return (await pMap(principals, describe, { concurrency: 4 })).flatMap(
    ({ accessEntry }) => accessEntry?.kubernetesGroups ?? [],
  );
}

export function gatherFacts(
  { config, clock, kube, autoScaling, nodegroups }: Runtime,
  planned: Config,
  aws: AwsOptions,
): Facts {
  const eks = eksClient(aws);
  const allGroups = autoScaling.allGroups();
  const nodes = listNodes(kube).then(({ items }) => items);
  const ours = (group: Group): boolean => isOwnedBy(config.cluster, group);
  const wanted = wantedObjects(config);
  const controls = inspectControls(kube);
  const reads = {
    cluster: describeCluster(eks, config.cluster),
    admittedGroups: admittedGroups(eks, config.cluster),
    allGroups,
    groups: allGroups.then((groups) =>
      pMap(groups.filter(ours), (group) => nodegroups.describe(group), { concurrency: 4 }),
    ),
    unreachable: nodes.then(() => undefined, messageOf),
    nodes,
    daemonSets: listDaemonSets(kube),
    deployments: kube
      .list('/apis/apps/v1/deployments', {}, (deployment: Deployment) => deployment)
      .then(({ items }) => items),
    objects: readInstalled(
      kube,
      wanted.filter((object) => !isWebhook(object)),
    ),
    webhook: readInstalled(kube, wanted.filter(isWebhook)),
    nodeClaims: config.removal.karpenter ? listNodeClaims(kube, (claim) => claim) : Promise.resolve([]),
    ledger: inspectLedger(kube, clock.now()),
    poolsLedger: inspectPoolsLedger(kube, clock.now()),
    controls,
    unwatched: Promise.all([nodes, controls]).then(([items, { value }]) =>
      readUnwatched({ kube, config, now: clock.now() }, items, value),
    ),
  };
  // A failure is reported by the checks that await it, and there may be none.
  void Promise.allSettled(Object.values(reads));
  return { config, planned, kube, aws, now: clock.now(), ...reads };
}
