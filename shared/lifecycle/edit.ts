import { isEmpty, sameData } from '../basics/collections.js';
import type { NodeEdit, NodeView } from '../kube/node.js';
import { BAD_TAINT, LOAD_BALANCER_EXCLUSION_LABEL, NOTE_ANNOTATION, STATUS_ANNOTATION } from '../names/keys.js';
import { gateLabelEdit } from './gates.js';
import { isOwnTaint, removalAnnotation, type StoredRecord } from './record.js';

/**
 * The edit that takes a node from one record to the next. The record and the taint, cordon, label and shields that it
 * claims travel in one patch, so no crash can part them.
 */
export function removalEdit(
  node: NodeView,
  before: StoredRecord | undefined,
  after: StoredRecord | undefined,
): NodeEdit {
  const edit: NodeEdit = {};
  const status = after?.status && `${after.status.reason}: ${after.status.message}`;
  if (!sameData(before, after))
    edit.annotations = { ...removalAnnotation.write(node, after), [STATUS_ANNOTATION]: status ?? null };
  if (before && !after && NOTE_ANNOTATION in node.annotations)
    edit.annotations = { ...edit.annotations, [NOTE_ANNOTATION]: null };

  for (const key of before?.shields ?? [])
    if (!after?.shields?.includes(key)) edit.annotations = { ...edit.annotations, [key]: null };
  for (const key of after?.shields ?? [])
    if (node.annotations[key] !== 'true') edit.annotations = { ...edit.annotations, [key]: 'true' };

  if (!sameData(before?.taint, after?.taint)) {
    const others = node.taints.filter((taint) => !isOwnTaint(taint, before));
    edit.taints = after?.taint
      ? [...others, { key: BAD_TAINT, ...after.taint, effect: after.taint.effect ?? 'NoSchedule' }]
      : others;
  }

  if (after?.cordon?.ours && !sameData(before?.cordon, after.cordon)) edit.cordoned = true;
  if (before?.cordon?.ours && !after?.cordon) edit.cordoned = false;

  const labels = { ...gateLabelEdit(node, before, after) };
  if (Boolean(before?.excluded) !== Boolean(after?.excluded))
    labels[LOAD_BALANCER_EXCLUSION_LABEL] = after?.excluded ? 'true' : null;
  return isEmpty(labels) ? edit : { ...edit, labels };
}
