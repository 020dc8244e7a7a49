// What a group's next node will be like, judging by its last one.
import { pickBy } from '../../../shared/basics/collections.js';
import { byText } from '../../../shared/basics/text.js';
import { HOUR } from '../../../shared/basics/time.js';
import type { NodeView } from '../../../shared/kube/node.js';
import { machineOf } from '../../../shared/machines/group.js';
import { HOSTNAME_LABEL } from '../../../shared/names/keys.js';
import type { Template } from '../../../shared/state/pools.js';
import { withoutOwnerLabels } from '../model/owner-labels.js';
import type { NodeTarget } from '../model/plan-parts.js';
import { isDevice, lacksDevice, larger, parseResources, plus, type Resources } from '../model/resources.js';
import type { Batch, GroupView } from '../model/snapshot.js';
import { pauseAfter, WARM_UP } from '../model/timing.js';

/** DaemonSets come and go, so even a fixed launch template is not known for ever. */
const SIZE_LIFETIME = HOUR;

export function daemonsOn({ pods }: GroupView, node: NodeView): Resources {
  const daemons = pods.get(node.name)?.filter((pod) => pod.belongsToNode && !pod.finished) ?? [];
  return plus({}, ...daemons.map(({ requests }) => requests));
}

/** Adds the GPUs that an earlier node of this launch template showed: on this node they are only late, or broken. */
export const withDevicesOf = (template: Template | undefined, own: Resources): Resources => ({
  ...own,
  ...pickBy(template?.allocatable ?? {}, (name) => isDevice(name) && !own[name]),
});

/** Only capacity and labels are learnt from a node. A taint, such as a mark, may be on that node alone. */
export function learnTemplate(
  group: GroupView,
  targets: readonly NodeTarget[],
  remembered: Template | undefined,
  markKeys: ReadonlySet<string>,
  now: number,
): Template | undefined {
  const { launchSource } = group;
  const known = remembered?.launchSource === launchSource ? remembered : undefined;
  const isTelling = ({ node }: NodeTarget): boolean =>
    node.ready &&
    !machineOf(group, node)?.outdated &&
    node.createdAt >= (known?.joinedAt ?? 0) &&
    !(known && node.taints.some(({ key }) => markKeys.has(key)));
  const [newest] = targets
    .filter(isTelling)
    .sort((a, b) => b.node.createdAt - a.node.createdAt || byText(a.node.name, b.node.name));
  if (!newest) return known;
  const { node, labels } = withoutOwnerLabels(newest);
  const earlierDaemons = now - node.createdAt < WARM_UP ? known?.daemons : undefined;
  return {
    launchSource,
    allocatable: withDevicesOf(known, parseResources(node.allocatable)),
    daemons: larger(daemonsOn(group, node), earlierDaemons ?? {}),
    labels: pickBy(labels, (key) => key !== HOSTNAME_LABEL),
    joinedAt: node.createdAt,
    seenAt: now,
    misfits: (known?.misfits ?? 0) + Number(node.createdAt !== known?.joinedAt),
  };
}

/** Whether pods that do not fit the template deserve a launch all the same, because the next node may differ. */
export function hasExpired(template: Template, group: GroupView, { requests }: Batch, now: number): boolean {
  const { joinedAt = 0, seenAt = 0, misfits = 0 } = template;
  const pause = pauseAfter(misfits);
  // With $Latest or $Default, a node says only what the launch template was when it started.
  if (group.followsTemplate) return now - joinedAt >= pause;
  // The plugin may have been slow or kept off. While the node lives, it shows whether that is still so.
  if (lacksDevice(requests, template.allocatable)) return now > seenAt && now - seenAt >= pause;
  return now - seenAt >= Math.max(pause, SIZE_LIFETIME);
}
