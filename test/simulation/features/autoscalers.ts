// The neighbours that add and remove nodes by themselves.
import { MINUTE } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';
import { addPod } from './jobs.js';

export const karpenter: Feature = {
  share: 0.15,
  configure({ removal, nodePools }, random) {
    removal.karpenter = true;
    nodePools.push({ name: 'kp', size: 3, replicas: random.pick([undefined, 3]) });
  },
  shows: ['we delete a NodeClaim', 'terminated', (_stage, { claimName }) => claimName],
};

export const clusterAutoscaler: Feature = {
  share: 0.12,
  setUp({ world, random }) {
    const autoscaler = world.addClusterAutoscaler(world.autoScaling.groups.filter(({ name }) => name !== 'pool'));
    const patience = random.pick([2, 10]) * MINUTE;
    Object.assign(autoscaler, { unneededTime: patience, delayAfterAdd: patience });
  },
  actions: { 'large pod': [4, (stage) => addPod(stage, { requests: { cpu: '3' } })] },
  shows: ['Cluster Autoscaler removes a node', 'endedByAws', (_stage, _machine, cause) => cause === 'autoscaler'],
};
