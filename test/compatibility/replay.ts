// released/*/stored.json hold what each release stored. Its own handlers were run against its own stand-ins, and
// stopped in each phase; the nodes, ConfigMaps, claims and AWS writes were then saved as they stood. Never edit them.
import { MINUTE, timestamp } from '../../shared/basics/time.js';
import { scenario } from '../scenarios/scenario.js';
import { claimPath } from '../support/pools.js';
import first from './released/0.1/stored.json' with { type: 'json' };
import second from './released/0.2/stored.json' with { type: 'json' };

/** By release and phase. 0.1 is commit 24125b8, with format 1; 0.2 is bb667f3, with format 2. */
export const STORED: Record<string, Record<string, any>> = { '0.1': first, '0.2': second };

/** The same data with this world's names and times. Nothing else is changed. */
function transposed(data, names, shift) {
  const text = JSON.stringify(data)
    .replace(/\b(uid-\d+|i-[0-9a-f]{17}|eks-\w+-\d+)\b/g, (name) => names.get(name) ?? name)
    .replace(/\b179\d{10}\b/g, (time) => String(Number(time) + shift))
    .replace(/2026-12-01T[\d:]+Z/g, (time) => timestamp(Date.parse(time) + shift));
  return JSON.parse(text);
}

/** Repeats the AWS writes at their times, so that the machines are where they were, and then puts the state back. */
async function restore(saved, { world, groups }) {
  const { startedAt = saved.at - MINUTE, claims = [] } = saved;
  const shift = Math.floor((world.clock.now() - startedAt) / 1000) * 1000;
  /** What the saved data calls each node, instance, group, pod and claim, and what this world calls it. */
  const names = new Map(groups.map(({ name, id }) => [saved.groupIds[name], id]));
  const addPod = async ({ uid, ...pod }) => names.set(uid, (await world.addPod(pod)).metadata.uid);

  async function advanceTo(time) {
    await world.advance(Math.max(0, time + shift - world.clock.now()));
    for (const [name, { uid, instanceId }] of Object.entries<any>(saved.nodeIds)) {
      const node = await world.node(name);
      if (!node || names.has(uid)) continue;
      names.set(uid, node.metadata.uid).set(instanceId, world.instanceOf(name).id);
      for (const pod of saved.pods) if (pod.node === name) await addPod(pod);
    }
  }

  await advanceTo(startedAt);
  for (const [service, operation, input, at = saved.at] of saved.awsWrites) {
    await advanceTo(at);
    await world.wire.aws('admin', service, operation, transposed(input, names, shift));
  }
  await advanceTo(saved.at);
  if (saved.budget) await world.addBudget(saved.budget, saved.budget, 1);
  for (const {
    metadata: { uid, ...metadata },
    status,
    ...claim
  } of claims) {
    names.set(uid, (await world.create('poolclaims', { ...claim, metadata })).metadata.uid);
    await world.patch(`${claimPath(metadata.name)}/status`, { status: transposed(status, names, shift) });
  }
  const { nodes, configMaps } = transposed(saved, names, shift);
  for (const [name, patch] of Object.entries(nodes)) await world.patchNode(name, patch);
  for (const [name, data] of Object.entries(configMaps))
    await world.create('configmaps', { metadata: { name, namespace: 'node-medic' }, data });
  for (const pod of saved.pods) if (!pod.node) await addPod(pod);
}

/** A scenario that starts where a release stopped, for each release that had the phase. */
export function afterUpgrade(phase: keyof typeof second, title: string, play) {
  for (const [release, { [phase]: saved }] of Object.entries(STORED)) {
    if (!saved) continue;
    scenario(`${phase} by ${release}: ${title}`, saved, async (stage) => {
      await restore(saved, stage);
      await play(stage);
    });
  }
}
