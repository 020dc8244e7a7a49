import { pathOf } from '../../sandbox/cluster/routes.js';
import { removal } from './marks.js';

export const moving = (keys = {}, group = {}) =>
  removal({ moveServices: true, ...keys }, { groups: [{ name: 'web', size: 4, ...group }] });

/** The pods that `add` makes all land on this node. */
export async function onNode(world, node, add) {
  const others = (await world.nodeNames()).filter((name) => name !== node);
  for (const name of others) await world.patchNode(name, { spec: { unschedulable: true } });
  await add();
  for (const name of others) await world.patchNode(name, { spec: { unschedulable: null } });
}

/** The Deployment `shop`, with all its pods on web-1. */
export const addShop = (world, options) =>
  onNode(world, 'web-1', () => world.addDeployment({ name: 'shop', ...options }));

export const scale = (world, name, replicas) =>
  world.patch(pathOf('deployments', 'default', name), { spec: { replicas } });

export const restartCalls = (world) => world.wire.callsTo('patch deployments').length;

/** Gives a function that tells the fewest Ready pods that the app has had since. */
export function watchReady(world, app) {
  let fewest = Number.POSITIVE_INFINITY;
  const earlier = world.onTick;
  world.onTick = async () => {
    await earlier();
    fewest = Math.min(fewest, (await world.readyPodsOf(app)).length);
  };
  return () => fewest;
}
