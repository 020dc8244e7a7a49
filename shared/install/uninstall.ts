import pMap from 'p-map';
import { messageOf } from '../basics/errors.js';
import { listNodes } from '../kube/api.js';
import { type Group, groupFinder } from '../machines/group.js';
import { isStandby } from '../machines/machine.js';
import type { Advice } from '../names/commands.js';
import { advise } from '../names/commands.js';
import { TEMPLATE_TAG_PREFIX, WORKLOAD_TAINT } from '../names/keys.js';
import { ledgerStore, type Standby } from '../state/ledger.js';
import { UnreadableError } from '../state/stored.js';
import {
  claimsManifest,
  everyManifest,
  isRestartPolicy,
  type Manifest,
  manifestPath,
  namespaceManifest,
} from './manifests.js';
import { nodeUndos, type PlannedExits, strayUndo } from './node-undos.js';
import type { Services, Undo } from './undo.js';

const CLAIM_TAG = `${TEMPLATE_TAG_PREFIX}taint/${WORKLOAD_TAINT}`;

export async function hookUndos({ autoScaling }: Services, groups: readonly Group[]): Promise<Undo[]> {
  const hooked = await pMap(
    groups,
    async (group) => (!group.managed && (await autoScaling.hasHook(group)) ? [group] : []),
    { concurrency: 4 },
  );
  return hooked.flat().map((group) => ({
    description: `group ${group.name}: delete our termination hook`,
    run: () => autoScaling.deleteHook(group),
  }));
}

/** New nodes must stop getting the `unclaimed` taint: with node-medic gone, nothing would ever take it off. */
function claimUndos({ autoScaling, nodegroups }: Services, group: Group): Undo[] {
  const removeTaints = group.nodegroup?.taints.filter(({ key }) => key === WORKLOAD_TAINT) ?? [];
  const hasTag = CLAIM_TAG in group.tags;
  const run = async (): Promise<void> => {
    if (removeTaints.length > 0)
      await nodegroups.update(group, { removeTaints, putTaints: [], putLabels: {}, removeLabels: [] });
    if (hasTag) await autoScaling.deleteTags(group, [CLAIM_TAG]);
  };
  return removeTaints.length > 0 || hasTag
    ? [{ description: `group ${group.name}: stop tainting new nodes with ${WORKLOAD_TAINT}`, run }]
    : [];
}

async function objectUndos({ kube }: Services, objects: readonly Manifest[]): Promise<Undo[]> {
  const present = await pMap(objects, async (object) => ((await kube.get(manifestPath(object))) ? [object] : []), {
    concurrency: 4,
  });
  return present.flat().map((object) => ({
    description: `${object.kind} ${object.metadata.name}: delete`,
    run: () => kube.remove(manifestPath(object)),
  }));
}

/** The machines that we put in Standby, by id. A damaged ledger must not make the stack undeletable. */
async function readStandbyNotes({ kube }: Services): Promise<Map<string | undefined, Standby>> {
  try {
    const { groups } = await ledgerStore(kube).read();
    return new Map(Object.values(groups).flatMap(({ standby = [] }) => standby.map((note) => [note.instanceId, note])));
  } catch (error) {
    if (error instanceof UnreadableError) return new Map();
    throw error;
  }
}

async function clusterUndos(services: Services): Promise<Undo[]> {
  const [{ items: nodes }, bare] = await Promise.all([listNodes(services.kube), services.autoScaling.clusterGroups()]);
  const groups = await pMap(bare, (group) => services.nodegroups.describe(group), { concurrency: 4 });
  const groupOf = groupFinder(groups);
  const notes = await readStandbyNotes(services);
  const exits: PlannedExits = new Map();
  const strays = groups
    .flatMap(({ machines }) => [...machines.values()].filter(isStandby))
    .filter(({ id }) => notes.has(id) && !nodes.some(({ instanceId }) => instanceId === id));
  return [
    ...groups.flatMap((group) => claimUndos(services, group)),
    ...(await hookUndos(services, groups)),
    ...nodes.flatMap((node) => nodeUndos(services, node, groupOf(node), exits, notes.get(node.instanceId))),
    ...strays.map(strayUndo),
  ];
}

/** Runs all of them, then throws if any failed. */
export async function runUndos(undos: readonly Undo[]): Promise<void> {
  const attempt = ({ description, run }: Undo): Promise<string[]> =>
    run().then(
      () => [],
      (error: unknown) => [`${description}: ${messageOf(error)}`],
    );
  const failures = (await pMap(undos, attempt, { concurrency: 8 })).flat();
  if (failures.length > 0) throw new Error(failures.join('\n'));
}

/** Takes back what node-medic did, and says what. Safe to run again after a failure. */
export async function uninstall(services: Services, dryRun: boolean): Promise<Advice[]> {
  const stages = [
    // Without their roles the functions cannot redo what the later stages undo.
    () =>
      objectUndos(
        services,
        everyManifest().filter((object) => !isRestartPolicy(object)),
      ),
    // Only now has the right gone that the policy limits.
    () => objectUndos(services, everyManifest().filter(isRestartPolicy)),
    () => clusterUndos(services),
    () => objectUndos(services, [claimsManifest(), namespaceManifest()]),
  ];
  const lines: Advice[] = [];
  for (const stage of stages) {
    const undos = await stage();
    if (!dryRun) await runUndos(undos);
    lines.push(
      ...undos.map(({ description, suggestion }) =>
        suggestion ? advise(`${description}.`, suggestion) : advise(description),
      ),
    );
  }
  return lines;
}
