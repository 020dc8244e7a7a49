import type { Pod } from 'kubernetes-types/core/v1.js';
import { isEmpty, type StringMap } from '../../shared/basics/collections.js';
import { additionsBetween } from '../../shared/pods/additions.js';

export interface AddOperation {
  op: 'add';
  path: string;
  value: unknown;
}

const add = (path: string, value: unknown): AddOperation => ({ op: 'add', path, value });

const escaped = (key: string): string => key.replaceAll('~', '~0').replaceAll('/', '~1');

/** Adding under a parent that is missing fails, and adding a parent that exists wipes it. */
function addEntries(path: string, existing: object | undefined, entries: StringMap): AddOperation[] {
  if (isEmpty(entries)) return [];
  return existing
    ? Object.entries(entries).map(([key, value]) => add(`${path}/${escaped(key)}`, value))
    : [add(path, entries)];
}

/** The JSON Patch for what a pod has gained. A patch that fails to apply rejects the pod, whatever the failure policy. */
export function jsonPatch(before: Pod, after: Pod): AddOperation[] {
  const { metadata, spec } = before;
  const { labels, annotations, nodeSelector, tolerations } = additionsBetween(before, after);
  const toMetadata = [
    ...addEntries('/metadata/labels', metadata?.labels, labels),
    ...addEntries('/metadata/annotations', metadata?.annotations, annotations),
  ];
  const toTolerations = spec?.tolerations
    ? tolerations.map(({ index, toleration }) => add(`/spec/tolerations/${index}`, toleration))
    : [add('/spec/tolerations', after.spec?.tolerations)];
  const toSpec = [
    ...addEntries('/spec/nodeSelector', spec?.nodeSelector, nodeSelector),
    ...(tolerations.length > 0 ? toTolerations : []),
  ];
  const under = (parent: string, existing: object | undefined, operations: AddOperation[]): AddOperation[] =>
    existing || operations.length === 0 ? operations : [add(parent, {}), ...operations];
  return [...under('/metadata', metadata, toMetadata), ...under('/spec', spec, toSpec)];
}
