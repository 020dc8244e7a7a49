import type { NodeFacts } from './guard.js';

export function outage({ subject: { node, group }, census }: NodeFacts): string | undefined {
  const zoneFails = node.zone !== undefined && census.failingZones.has(node.zone);
  if (!census.failingGroups.has(group) && !zoneFails) return undefined;
  const place = census.failingGroups.has(group) ? `group ${group.name}` : `zone ${node.zone}`;
  return `More than half of ${place} is suspect: an outage or a broken checker. The reports are kept, and acted on once fewer are suspect. To dismiss them: node-medic unmark ${node.name}. If this node really is bad: node-medic mark ${node.name}`;
}

export function tooManyMarks({ subject: { node, group }, census }: NodeFacts): string | undefined {
  const limit = Math.max(2, Math.floor((census.sizes.get(group) ?? 0) / 5));
  if ((census.taints.get(group) ?? 0) < limit) return undefined;
  return `Group ${group.name} has its limit of ${limit} taints from reports. This node is marked when one of those has gone, or by: node-medic mark ${node.name}`;
}
