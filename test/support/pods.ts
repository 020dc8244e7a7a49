export const PROTECTED = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };

export async function addGuardedPod(world, name, node) {
  await world.addApp({
    name,
    replicas: 1,
    minAvailable: 1,
    spec: { nodeSelector: { 'kubernetes.io/hostname': node } },
  });
  return (await world.podsOf(name))[0].metadata.name;
}
