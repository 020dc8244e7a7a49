/** A stack's name takes no underscore, and "a_b" must not share a stack with "a-b". */
export const stackNameOf = (cluster: string): string => `node-medic-${cluster.replaceAll('_', '--')}`;
