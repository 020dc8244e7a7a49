// The stand-ins' own reading of selectors and taints, so that a mistake in the product's does not hide itself.

export const hasLabels = (object, wanted = {}) =>
  Object.entries(wanted).every(([key, value]) => object.metadata.labels?.[key] === value);

export function matchesLabels({ metadata: { labels = {} } }, selector) {
  return (selector?.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).every((term) => {
    const [, not, key, operator, values] = /^(!?)([^\s=!]+)\s*(=|!=|notin|in)?\s*\(?([^)]*)/.exec(term.trim());
    if (!operator) return key in labels !== Boolean(not);
    return values.split(',').includes(labels[key]) === (operator === '=' || operator === 'in');
  });
}

export function fieldTest(selector) {
  const terms = (selector?.split(',') ?? []).map((term) => /^(\w+)\.(\w+)(!?)=(.*)$/.exec(term));
  return (object) =>
    terms.every(([, part, field, not, value]) => ((object[part]?.[field] ?? '') === value) !== Boolean(not));
}

export const toleratesAll = ({ spec: { tolerations = [] } }, taints) =>
  taints.every((taint) =>
    tolerations.some(
      ({ key = taint.key, effect = taint.effect, operator, value = '' }) =>
        key === taint.key && effect === taint.effect && (operator === 'Exists' || value === (taint.value ?? '')),
    ),
  );

export const isFinished = ({ status }) => status.phase === 'Succeeded' || status.phase === 'Failed';
export const isHealthy = ({ status, metadata }) => status.phase === 'Running' && !metadata.deletionTimestamp;
export const isReady = ({ status }) =>
  status.conditions.some(({ type, status: value }) => type === 'Ready' && value === 'True');
export const taintOf = (node, key) => node?.spec.taints?.find((taint) => taint.key === key);
