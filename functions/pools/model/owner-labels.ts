// The labels and tags that a node has for as long as it belongs to a requester.
import { pickBy, type StringMap, sameData } from '../../../shared/basics/collections.js';
import type { NodeTarget } from './plan-parts.js';

export function withoutOwnerLabels(target: NodeTarget): NodeTarget {
  const { workloadLabels = [], used: _, ...record } = target.record;
  return { ...target, record, labels: pickBy(target.labels, (key) => !workloadLabels.includes(key)) };
}

/** A label that the node has from elsewhere stays as it is. */
export function withOwnerLabels(target: NodeTarget, wanted: StringMap): NodeTarget {
  const own = withoutOwnerLabels(target).labels;
  const added = pickBy(wanted, (key) => !Object.hasOwn(own, key));
  const record = { ...target.record, workloadLabels: Object.keys(added).sort() };
  return { ...target, labels: { ...own, ...added }, record };
}

/** The keys are recorded before EC2 is called, so no crash can leave a tag behind. IAM permits only `allowed`. */
export function withTags(target: NodeTarget, tags: StringMap, allowed: readonly string[]): NodeTarget {
  const { tagKeys = [], tags: confirmed } = target.record;
  const keys = [...new Set([...tagKeys, ...Object.keys(tags)])].filter((key) => allowed.includes(key)).sort();
  if (keys.length === 0) return { ...target, record: { ...target.record, tagKeys: undefined, tags: undefined } };
  if (sameData(confirmed, tags)) return target;
  return { ...target, tags, record: { ...target.record, tagKeys: keys, tags: undefined } };
}
