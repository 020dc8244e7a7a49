/** Every name that node-medic reads from or writes to a cluster or an account. */

export const PRODUCT = 'node-medic';
export const NAMESPACE = 'node-medic';

export const BAD_TAINT = 'node-medic/bad';
export const IDLE_TAINT = 'node-medic/idle';
export const WORKLOAD_TAINT = 'node-medic/workload';
/** On a node that is kept for one workload: its name and namespace, such as `train.ml`. */
export const CLAIM_LABEL = 'node-medic/claim';
export const UNCLAIMED = 'unclaimed';
/** Both a label and a taint. */
export const POOL_KEY = 'node-medic/pool';

export const PROTECT_ANNOTATION = 'node-medic/protect';
export const REPORTS_ANNOTATION = 'node-medic/reports';
export const REMOVAL_ANNOTATION = 'node-medic/removal';
export const STATUS_ANNOTATION = 'node-medic/status';
export const REBOOTS_ANNOTATION = 'node-medic/reboots';
export const ROLL_ANNOTATION = 'node-medic/roll';
export const NOTE_ANNOTATION = 'node-medic/note';
/** On a Deployment's pod template: the UID of the pod that our restart is to move. */
export const MOVED_FROM_ANNOTATION = 'node-medic/moved-from';
export const POOL_ANNOTATION = 'node-medic/pool-record';

/** The sources of planned reports. */
export const ROLL_SOURCE = 'node-medic/roll';
export const MAX_AGE_SOURCE = 'node-medic/max-age';

/** The sources of what node-medic finds by itself. */
export const STUCK_PODS_SOURCE = 'node-medic/stuck-pods';
export const MISSING_NODES_SOURCE = 'node-medic/missing-nodes';

export const ESCALATOR_FORCE_TAINT = 'atlassian.com/escalator-force';
export const ESCALATOR_SCALE_DOWN_TAINT = 'atlassian.com/escalator';
export const ESCALATOR_PROTECT_ANNOTATION = 'atlassian.com/no-delete';
export const AUTOSCALER_DELETING_TAINT = 'ToBeDeletedByClusterAutoscaler';
export const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
export const DO_NOT_REPAIR = 'karpenter.sh/do-not-repair';
export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';
export const LOAD_BALANCER_EXCLUSION_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const NODEGROUP_LABEL = 'eks.amazonaws.com/nodegroup';
export const IMAGE_LABEL = 'eks.amazonaws.com/nodegroup-image';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';
export const INSTANCE_TYPE_LABEL = 'node.kubernetes.io/instance-type';
export const NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name';
export const HOSTNAME_LABEL = 'kubernetes.io/hostname';
export const TEMPLATE_TAG_PREFIX = 'k8s.io/cluster-autoscaler/node-template/';

export const REAPER_LEDGER = 'ledger';
export const POOLS_LEDGER = 'pools';
export const CONTROLS = 'controls';
export const HISTORY = 'history';
export const DEPLOYED_CONFIG = 'node-medic-config';
export const LIFECYCLE_HOOK = 'node-medic-drain';
export const EKS_LIFECYCLE_HOOK = 'Terminate-LC-Hook';

export const busName = (cluster: string): string => `node-medic-${cluster}`;
export const clusterTag = (cluster: string): string => `kubernetes.io/cluster/${cluster}`;
