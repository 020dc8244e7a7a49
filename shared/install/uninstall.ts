import pMap from 'p-map';
import { expectingRefusal } from '../aws/refusal.js';
import { messageOf } from '../basics/errors.js';
import { listNodes, updateNode } from '../kube/api.js';
import type { NodeEdit, NodeView } from '../kube/node.js';
import { isInOurStandby, lifeOf, mayBeGoing } from '../lifecycle/life.js';
import { removalAnnotation, removalEdit } from '../lifecycle/record.js';
import { type Group, groupFinder } from '../machines/group.js';
import {
  IDLE_TAINT,
  NOTE_ANNOTATION,
  POOL_ANNOTATION,
  REMOVAL_ANNOTATION,
  REPORTS_ANNOTATION,
  STATUS_ANNOTATION,
  TEMPLATE_TAG_PREFIX,
  WORKLOAD_TAINT,
} from '../names/keys.js';
import type { Runtime } from '../run/runtime.js';
import { poolAnnotation } from '../state/pools.js';
import { peek } from '../state/stored.js';
import { claimsManifest, everyManifest, type Manifest, manifestPath, namespaceManifest } from './manifests.js';

type Services = Pick<Runtime, 'kube' | 'clock' | 'autoScaling' | 'nodegroups' | 'ec2'>;

/** One thing to take back. */
export interface Undo {
  description: string;
  run(): Promise<unknown>;
}

const OUR_ANNOTATIONS = [REMOVAL_ANNOTATION, REPORTS_ANNOTATION, STATUS_ANNOTATION, NOTE_ANNOTATION, POOL_ANNOTATION];
const CLAIM_TAG = `${TEMPLATE_TAG_PREFIX}taint/${WORKLOAD_TAINT}`;

/** Other people's taints and cordons stay, and so do a pool's own taints and labels: workloads rely on those. */
function releaseEdit(node: NodeView): NodeEdit | undefined {
  const edit = removalEdit(node, peek(removalAnnotation, node), undefined);
  const taints = (edit.taints ?? node.taints).filter(({ key }) => key !== IDLE_TAINT && key !== WORKLOAD_TAINT);
  const annotations = OUR_ANNOTATIONS.filter((key) => key in node.annotations);
  if (annotations.length === 0 && taints.length === node.taints.length) return undefined;
  const { workloadLabels = [] } = peek(poolAnnotation, node) ?? {};
  const labels = { ...edit.labels, ...Object.fromEntries(workloadLabels.map((key) => [key, null])) };
  return { ...edit, taints, labels, annotations: Object.fromEntries(annotations.map((key) => [key, null])) };
}

function nodeUndos({ kube, autoScaling, ec2, clock }: Services, node: NodeView, group: Group | undefined): Undo[] {
  const { name, instanceId = '' } = node;
  const edit = releaseEdit(node);
  const life = lifeOf(node, group, clock.now());
  if (!edit || mayBeGoing(life)) return [];
  const inStandby = group && isInOurStandby(life);
  const { workloadLabels = [], tagKeys = [] } = peek(poolAnnotation, node) ?? {};
  const parts = [
    inStandby && `take it out of Standby, which makes group ${group.name} one larger`,
    edit.cordoned === false && 'uncordon it',
    edit.taints?.length !== node.taints.length && 'remove our taints',
    workloadLabels.length > 0 && "remove its workload's labels",
    tagKeys.length > 0 && "remove its claim's tags from the instance",
    'remove our annotations',
  ];
  const run = async (): Promise<void> => {
    // The record goes last: it is the only sign that the Standby is ours.
    if (inStandby) await expectingRefusal(autoScaling.exitStandby(group, instanceId), 'gone');
    if (tagKeys.length > 0) await ec2.changeTags(instanceId, {}, tagKeys);
    await updateNode(kube, node, releaseEdit);
  };
  return [{ description: `node ${name}: ${parts.filter(Boolean).join('; ')}`, run }];
}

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

/** With nobody to claim them, new nodes that start as unclaimed would take no pod. */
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

async function clusterUndos(services: Services): Promise<Undo[]> {
  const [{ items: nodes }, bare] = await Promise.all([listNodes(services.kube), services.autoScaling.clusterGroups()]);
  const groups = await pMap(bare, (group) => services.nodegroups.describe(group), { concurrency: 4 });
  const groupOf = groupFinder(groups);
  return [
    ...groups.flatMap((group) => claimUndos(services, group)),
    ...(await hookUndos(services, groups)),
    ...nodes.flatMap((node) => nodeUndos(services, node, groupOf(node))),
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

/** Takes back what node-medic did, and gives a line for each thing. Safe to run again after a failure. */
export async function uninstall(services: Services, dryRun: boolean): Promise<string[]> {
  const stages = [
    // Without their roles the functions cannot redo what the next stage undoes.
    () => objectUndos(services, everyManifest()),
    () => clusterUndos(services),
    () => objectUndos(services, [claimsManifest(), namespaceManifest()]),
  ];
  const lines: string[] = [];
  for (const stage of stages) {
    const undos = await stage();
    if (!dryRun) await runUndos(undos);
    lines.push(...undos.map(({ description }) => description));
  }
  return lines;
}
