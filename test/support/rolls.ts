import { wholeSecond } from '../../shared/basics/time.js';
import { editNode, listNodes } from '../../shared/kube/api.js';
import { rollAnnotation } from '../../shared/state/roll.js';
import { removal } from './marks.js';

export const web = (keys = {}, size = 6, group = {}) =>
  removal(keys, { groups: [{ name: 'web', size, managed: false, ...group }] });

/** Writes what `node-medic roll` does, without starting a program. With `null` for a mode, what `roll --cancel` does. */
export async function roll({ world, medic }, mode: string | null = 'rotate', names?: string[]) {
  const { kube } = medic.runtime('admin');
  const asked = mode ? ({ time: wholeSecond(world.clock.now()), mode } as any) : undefined;
  for (const node of (await listNodes(kube)).items)
    if (!names || names.includes(node.name))
      await editNode(kube, node, { annotations: rollAnnotation.write(node, asked) });
}

/** The time of each rolled node's roll, by name. */
export async function rollTimes(world): Promise<Record<string, number>> {
  const entries = (await world.api.list('nodes')).flatMap(({ metadata: { name, annotations } }) => {
    const text = annotations?.['node-medic/roll'];
    return text ? [[name, JSON.parse(text).time]] : [];
  });
  return Object.fromEntries(entries);
}

export const cordoned = async (world) =>
  (await world.api.list('nodes'))
    .filter(({ spec }) => spec.unschedulable)
    .map(({ metadata }) => metadata.name)
    .sort();

export const reasonOf = async (world, name) => (await world.statusOf(name))?.split(':')[0];

export async function addJobs(world, ...nodes) {
  for (const node of nodes) await world.addPod({ name: `on-${node}`, node });
}
