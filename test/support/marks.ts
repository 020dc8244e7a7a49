export const mark = (value, effect = 'NoSchedule') => `node-medic/bad=${value}:${effect}`;
export const removal = (keys, more = {}) => ({ config: { removal: keys }, ...more });
export const annotationsOf = async (world, name) => (await world.node(name)).metadata.annotations ?? {};

/** What a removal could have left on a node. */
export async function traces(world, name) {
  const { metadata, spec } = await world.node(name);
  const keys = [
    ...Object.keys({ ...metadata.labels, ...metadata.annotations }),
    ...(spec.taints ?? []).map(({ key }) => key),
  ];
  const ours = /node-medic\/(bad|removal|status)|exclude-from|scale-down-disabled|karpenter.sh\/do-not/;
  return [...keys.filter((key) => ours.test(key)), ...(spec.unschedulable ? ['cordon'] : [])];
}
