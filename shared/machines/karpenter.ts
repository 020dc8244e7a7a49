import type { ObjectMeta } from 'kubernetes-types/meta/v1.js';
import { groupBy } from '../basics/collections.js';
import type { KubeClient } from '../kube/client.js';
import { unlessStatus } from '../kube/errors.js';
import { hasTaint, type NodeView, parseProviderId } from '../kube/node.js';
import { NODE_POOL_LABEL } from '../names/keys.js';
import { type Group, groupOfMachines, nodePoolId } from './group.js';
import type { Machine } from './machine.js';
import { KARPENTER, type Provider } from './provider.js';

const NODE_CLAIMS = '/apis/karpenter.sh/v1/nodeclaims';
const NODE_POOLS = '/apis/karpenter.sh/v1/nodepools';
/** Karpenter puts it on a node while it reboots that node itself. */
export const REBOOTING_TAINT = 'karpenter.sh/rebooting';
/** Karpenter puts it on a node that it has chosen to remove, a while before it deletes the NodeClaim. */
export const DISRUPTED_TAINT = 'karpenter.sh/disrupted';

export interface NodeClaim {
  metadata: ObjectMeta;
  spec?: { expireAfter?: string; terminationGracePeriod?: string };
  status?: { providerID?: string; imageID?: string; conditions?: { type: string; status: string }[] };
}

interface NodePool {
  metadata: ObjectMeta;
  /** A static pool has `replicas`. */
  spec?: { replicas?: number };
}

/** 404 means that Karpenter is not installed. */
const listIfInstalled = async <Raw, Item>(
  kube: KubeClient,
  path: string,
  project: (raw: Raw) => Item,
): Promise<Item[]> => (await unlessStatus(kube.list(path, {}, project), 404))?.items ?? [];

export const listNodeClaims = <Item>(kube: KubeClient, project: (claim: NodeClaim) => Item): Promise<Item[]> =>
  listIfInstalled(kube, NODE_CLAIMS, project);

/** The NodePools of Karpenter and of Auto Mode, through their NodeClaims. */
export class Karpenter implements Provider {
  constructor(private readonly kube: KubeClient) {}

  /** The pools in `remembered` are given even if they have no machine left. */
  async groups(nodes: readonly NodeView[], remembered: readonly string[]): Promise<Group[]> {
    const disrupted = new Set(
      nodes.filter((node) => hasTaint(node, DISRUPTED_TAINT)).map(({ instanceId }) => instanceId),
    );
    const toMember = ({ metadata: { name = '', uid = '', labels, deletionTimestamp }, status }: NodeClaim) => {
      const [pool, { instanceId: id, zone }] = [labels?.[NODE_POOL_LABEL], parseProviderId(status?.providerID)];
      if (pool === undefined || id === undefined) return [];
      const state = deletionTimestamp || disrupted.has(id) ? 'leaving' : 'serving';
      const machine: Machine = { id, zone, image: status?.imageID, state, stateName: state, nodeClaim: { name, uid } };
      return [{ pool, machine }];
    };
    const [claims, pools] = await Promise.all([
      listNodeClaims(this.kube, toMember),
      listIfInstalled(
        this.kube,
        NODE_POOLS,
        ({ metadata, spec }: NodePool) => [metadata.name, spec?.replicas] as const,
      ),
    ]);
    const byPool = groupBy(claims.flat(), ({ pool }) => pool);
    const staticSizes = new Map(pools);
    return [...new Set([...byPool.keys(), ...remembered])].map((name) => {
      const group = groupOfMachines(
        nodePoolId(name),
        name,
        KARPENTER,
        byPool.get(name)?.map(({ machine }) => machine) ?? [],
      );
      const desired = staticSizes.get(name);
      return desired === undefined ? group : { ...group, desired, provider: { ...KARPENTER, keepsSize: true } };
    });
  }

  /** 404 and 409 mean that this NodeClaim has already gone. */
  async remove({ id, nodeClaim }: Machine): Promise<'removed'> {
    if (!nodeClaim) throw new Error(`the NodeClaim of ${id} is not known`);
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions: { uid: nodeClaim.uid } };
    const path = `${NODE_CLAIMS}/${encodeURIComponent(nodeClaim.name)}`;
    await unlessStatus(this.kube.request({ method: 'DELETE', path, body }), 404, 409);
    return 'removed';
  }
}
