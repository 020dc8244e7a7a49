import pMap from 'p-map';
import { Bundle, environmentFor } from '../../sandbox/bundles.js';
import { configFor } from '../../sandbox/clockwork.js';
import { startControlPlane } from '../../sandbox/cluster/control-plane.js';
import { aCondition, aNode } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { serve } from '../../sandbox/endpoints.js';
import { World } from '../../sandbox/world.js';

export const inParallel = (items, work) => pMap(items, work, { concurrency: 16 });

/** A Node of about 9 KB as the API server returns it, most of that its list of images, as on EKS. */
function aLargeNode({ id, nodeName, labels }) {
  const conditions = ['MemoryPressure', 'DiskPressure', 'PIDPressure', 'Ready'].map((type) =>
    aCondition(type, type === 'Ready' ? 'True' : 'False', Date.now()),
  );
  const extraLabels = Object.fromEntries(
    Array.from({ length: 12 }, (_, index) => [`example.com/label-${index}`, `value-${index}`]),
  );
  const node: any = aNode({ name: nodeName, instanceId: id, labels: { ...labels, ...extraLabels }, conditions });
  node.status.images = Array.from({ length: 35 }, (_, index) => ({
    names: [
      `registry.example.com/team/image-${index}@sha256:${String(index).padStart(64, 'ab')}`,
      `registry.example.com/team/image-${index}:1.0.${index}`,
    ],
    sizeBytes: 100_000_000 + index,
  }));
  return node;
}

/** A real control plane that the bundles call directly, and a stand-in AWS. No kubelet runs unless a benchmark starts one. */
export async function setStage(options = {}) {
  const plane = await startControlPlane(options);
  const world = new World({ removal: { watch: true } }, { plane, realTime: true });
  const endpoints = await serve(world, plane.server);
  await world.start();
  const bundles = [];
  const register = (instance) => world.create('nodes', aLargeNode(instance));
  return {
    world,
    plane,
    awsUrl: endpoints.awsUrl,
    register,
    async addGroup(name, size) {
      const group = world.autoScaling.addGroup({ name, size, max: size });
      // No stand-in drains for EKS here, so its hook would keep every instance.
      group.hooks = [];
      await inParallel(group.instances, register);
      return group;
    },
    bundle(name, config = {}, path?) {
      const environment = {
        ...environmentFor(configFor(config), endpoints.awsUrl),
        SERVER: plane.server,
        CA: world.eks.cluster.certificateAuthority.data,
      };
      bundles.push(new Bundle(name, environment, path));
      return bundles.at(-1);
    },
    removeNode: (name) => world.call('DELETE', pathOf('nodes', undefined, name)),
    async close() {
      for (const bundle of bundles) bundle.stop();
      endpoints.close();
      await plane.stop();
    },
  };
}
