import { aPod } from '../../sandbox/cluster/objects.js';

/** A group of six, with `health.stuckPods` on. */
export const finding = (config: any = {}, size = 6) => ({
  config: { ...config, health: { stuckPods: true, ...config.health } },
  groups: [{ name: 'web', size }],
});

/** A pod with a Job and an `ebs` volume of its own. `controller` names a shared one, and `storageClass: null` gives no volume. */
export async function startPod(world, name, node, { controller = name, storageClass = 'ebs', ...options }: any = {}) {
  if (storageClass) await world.addVolume(name, { storageClass });
  const pod = aPod({
    name,
    node,
    ownerName: controller,
    volume: storageClass && name,
    labels: { app: controller },
    ...options,
  });
  await world.create('pods', pod);
  await world.until('the kubelet has seen the pod', async () => (await world.pod(name)).status.conditions);
}

export const STUCK = ['a', 'b', 'c'];

/** Three pods fail on web-1, beside an old job. A minute later the pod `fine` starts on web-2. Gives what mends the fault. */
export async function breakNode({ world, medic }, failsWith = 'FailedMount', options: (name) => object = () => ({})) {
  await startPod(world, 'old', 'web-1');
  await medic.sweepFor(1);
  const mend = world.breakPods({ failsWith, node: 'web-1' });
  for (const name of STUCK) await startPod(world, name, 'web-1', options(name));
  await medic.sweepFor(1);
  await startPod(world, 'fine', 'web-2');
  return mend;
}

/** The last word of `health.stuckPods` on each node that has one. */
export async function stuckPodReports(world) {
  const nodes = await Promise.all((await world.nodeNames()).map(world.node));
  return Object.fromEntries(
    nodes.flatMap(({ metadata: { name, annotations } }) =>
      JSON.parse(annotations?.['node-medic/reports'] ?? '{"reports":[]}').reports.map((report) => [name, report]),
    ),
  );
}

export const reportedNodes = async (world) => Object.keys(await stuckPodReports(world));
