import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import {
  allPolicies,
  claimTagKeys,
  hasClaims,
  hasOnDemandPool,
  hasPoolsFunction,
  mayReboot,
  movesServices,
} from '../config/policy.js';
import { servesQueue } from '../config/pool-shape.js';
import type { Config } from '../config/schema.js';
import { CONTROLS, HISTORY, POOLS_LEDGER, REAPER_LEDGER } from '../names/keys.js';
import { claimsRule } from './claim-roles.js';

export type ClusterFunction = 'intake' | 'reaper' | 'pools';
export const CLUSTER_FUNCTIONS: readonly ClusterFunction[] = ['intake', 'reaper', 'pools'];

/** All that one function may call. The stack's policies and the manifests' roles both come from here. */
export interface Access {
  aws: string[];
  clusterRules: PolicyRule[];
  /** In the namespace node-medic. */
  namespaceRules: PolicyRule[];
}

export const deployedFunctions = (config: Config): ClusterFunction[] =>
  CLUSTER_FUNCTIONS.filter((name) => name !== 'pools' || hasPoolsFunction(config));

/** The Kubernetes group that a function's access entry puts it in, and the name of its roles. */
export const subjectOf = (name: ClusterFunction): string => `node-medic:${name}`;

const when = <Item>(condition: unknown, ...items: Item[]): Item[] => (condition ? items : []);

const allow = (resource: string, verbs: string[], apiGroup = ''): PolicyRule[] =>
  verbs.length > 0 ? [{ apiGroups: [apiGroup], resources: [resource], verbs }] : [];

const ledgerRules = (...names: string[]): PolicyRule[] => [
  { apiGroups: [''], resources: ['configmaps'], resourceNames: names, verbs: ['get', 'update'] },
  // Kubernetes cannot limit create by name.
  ...allow('configmaps', ['create']),
];

const intake = ({ dryRun }: Config): Access => ({
  aws: ['eks:DescribeCluster', 'events:PutEvents'],
  clusterRules: [
    ...allow('nodes', ['get', 'list', ...when(!dryRun, 'patch')]),
    ...allow('events', when(dryRun, 'create')),
  ],
  namespaceRules: [],
});

function reaper(config: Config): Access {
  const { dryRun, health, removal } = config;
  const sizesPools = hasOnDemandPool(config);
  const mayForce =
    health.spotInterruption === 'force' || allPolicies(config).some(({ maxMode }) => maxMode === 'force');
  return {
    aws: [
      'eks:DescribeCluster',
      'eks:DescribeNodegroup',
      'events:PutEvents',
      'autoscaling:DescribeAutoScalingGroups',
      'autoscaling:DescribeInstanceRefreshes',
      ...when(sizesPools, 'autoscaling:DescribeScalingActivities'),
      ...when(
        !dryRun,
        'autoscaling:TerminateInstanceInAutoScalingGroup',
        'autoscaling:EnterStandby',
        'autoscaling:ExitStandby',
        'autoscaling:CompleteLifecycleAction',
      ),
      ...when(mayReboot(config), 'ec2:RebootInstances'),
      ...when(config.notices && !dryRun, 'sns:Publish'),
      ...when(health.drainOnScaleIn, 'autoscaling:DescribeLifecycleHooks', 'autoscaling:DescribeWarmPool'),
      ...when(
        health.drainOnScaleIn && !dryRun,
        'autoscaling:PutLifecycleHook',
        'autoscaling:RecordLifecycleActionHeartbeat',
      ),
    ],
    clusterRules: [
      ...allow('nodes', ['list', ...when(!dryRun, 'get', 'patch'), ...when(removal.watch && !dryRun, 'watch')]),
      ...allow('pods', ['list', ...when(mayForce && !dryRun, 'delete'), ...when(removal.watch && !dryRun, 'watch')]),
      ...allow('pods/eviction', when(!dryRun, 'create')),
      ...allow('events', ['create', 'list']),
      ...allow('deployments', when(movesServices(config), 'get', ...when(!dryRun, 'patch')), 'apps'),
      ...allow('replicasets', when(movesServices(config), 'get'), 'apps'),
      ...allow('statefulsets', when(movesServices(config), 'get'), 'apps'),
      ...allow('persistentvolumeclaims', when(health.stuckPods, 'list')),
      ...allow('nodepools', when(removal.karpenter, 'list'), 'karpenter.sh'),
      ...allow('nodeclaims', when(removal.karpenter, 'list', ...when(!dryRun, 'delete')), 'karpenter.sh'),
    ],
    namespaceRules: [
      ...ledgerRules(REAPER_LEDGER, CONTROLS, HISTORY),
      ...when(sizesPools, {
        apiGroups: [''],
        resources: ['configmaps'],
        resourceNames: [POOLS_LEDGER],
        verbs: ['get'],
      }),
    ],
  };
}

function pools(config: Config): Access {
  const hasPools = config.pools.length > 0;
  const live = config.dryRun ? [] : config.pools.filter((pool) => !pool.dryRun);
  const watchesPods = live.some(({ onDemand }) => onDemand?.watch);
  const readsVolumes = config.pools.some(servesQueue);
  const changesPods = live.length > 0 || (config.pods.length > 0 && !config.dryRun);
  return {
    aws: [
      'eks:DescribeCluster',
      'events:PutEvents',
      ...when(hasPools, 'eks:DescribeNodegroup', 'autoscaling:DescribeAutoScalingGroups'),
      ...when(live.length > 0, 'eks:UpdateNodegroupConfig', 'autoscaling:CreateOrUpdateTags', 'autoscaling:DeleteTags'),
      ...when(hasOnDemandPool(config), 'autoscaling:DescribeScalingActivities'),
      ...when(
        live.some(({ onDemand }) => onDemand),
        'autoscaling:SetDesiredCapacity',
      ),
      ...when(claimTagKeys(config).length > 0, 'ec2:CreateTags', 'ec2:DeleteTags'),
    ],
    clusterRules: [
      ...allow('nodes', [...when(hasPools, 'list'), ...when(live.length > 0, 'get', 'patch', 'watch')]),
      ...allow('pods', ['list', ...when(changesPods, 'patch'), ...when(watchesPods, 'watch')]),
      ...allow(
        'namespaces',
        when(
          config.pods.some(({ namespaceSelector }) => namespaceSelector),
          'list',
        ),
      ),
      ...allow('persistentvolumeclaims', when(readsVolumes, 'list')),
      ...allow('persistentvolumes', when(readsVolumes, 'list')),
      ...(hasClaims(config) ? [claimsRule(['list'])] : []),
      ...(hasClaims(config) && live.length > 0 ? [claimsRule(['patch'], 'poolclaims/status')] : []),
      ...allow('daemonsets', when(hasPools, 'list'), 'apps'),
      ...allow('events', when(live.length > 0, 'create')),
    ],
    namespaceRules: ledgerRules(POOLS_LEDGER),
  };
}

export const accessOf = (name: ClusterFunction, config: Config): Access => ({ intake, reaper, pools })[name](config);

/** In Kubernetes the installer is cluster admin. In AWS it only undoes what the other functions did. */
export const installerActions = (config: Config): string[] => [
  'eks:DescribeCluster',
  'eks:DescribeNodegroup',
  'autoscaling:DescribeAutoScalingGroups',
  'autoscaling:DescribeLifecycleHooks',
  ...when(claimTagKeys(config).length > 0, 'ec2:DeleteTags'),
  ...when(
    !config.dryRun,
    'autoscaling:ExitStandby',
    'autoscaling:DeleteLifecycleHook',
    'autoscaling:DeleteTags',
    'eks:UpdateNodegroupConfig',
  ),
];
