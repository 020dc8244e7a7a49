// released/stored.json holds what commit 24125b8 stored. Its own handlers were run against its own stand-ins, and
// stopped in each phase; the nodes, ConfigMaps and AWS writes were then saved as they stood. Never edit it.
import { timestamp } from '../../shared/basics/time.js';
import { scenario } from '../scenarios/scenario.js';
import stored from './released/stored.json' with { type: 'json' };

/** What the saved data calls each node, instance, group and pod, and what this world calls it. */
async function newNames(saved, { world, groups }) {
  const names = new Map(groups.map(({ name, id }) => [saved.groupIds[name], id]));
  for (const [name, { uid, instanceId }] of Object.entries<any>(saved.nodeIds))
    names.set(uid, (await world.node(name)).metadata.uid).set(instanceId, world.instanceOf(name).id);
  for (const { uid, ...pod } of saved.pods.filter(({ node }) => node))
    names.set(uid, (await world.addPod(pod)).metadata.uid);
  return names;
}

/** The same data with this world's names and times. Nothing else is changed. */
function transposed(saved, names, now) {
  const shift = Math.floor((now - saved.at) / 1000) * 1000;
  const text = JSON.stringify(saved)
    .replace(/\b(uid-\d+|i-[0-9a-f]{17}|eks-\w+-\d+)\b/g, (name) => names.get(name) ?? name)
    .replace(/\b179\d{10}\b/g, (time) => String(Number(time) + shift))
    .replace(/2026-12-01T[\d:]+Z/g, (time) => timestamp(Date.parse(time) + shift));
  return JSON.parse(text);
}

/** A scenario that starts where the released code stopped. */
export function afterUpgrade(phase: keyof typeof stored, title: string, play) {
  const saved: any = stored[phase];
  scenario(`${phase}: ${title}`, saved, async (stage) => {
    const { world } = stage;
    const names = await newNames(saved, stage);
    await world.advance(60_000);
    if (saved.budget) await world.addBudget(saved.budget, saved.budget, 1);
    const { awsWrites, nodes, configMaps } = transposed(saved, names, world.clock.now());
    for (const [service, operation, input] of awsWrites) await world.wire.aws('admin', service, operation, input);
    for (const [name, patch] of Object.entries(nodes)) await world.patchNode(name, patch);
    for (const [name, data] of Object.entries(configMaps))
      await world.create('configmaps', { metadata: { name, namespace: 'node-medic' }, data });
    for (const { uid, ...pod } of saved.pods.filter(({ node }) => !node)) await world.addPod(pod);
    await play(stage);
  });
}
