import { aWorkload } from '../../../sandbox/cluster/objects.js';
import { SECOND } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';

/** A reconciler may take our annotation off, which calls the rollout off if the new pod is not Ready yet. */
function reconcile({ world, random, note }, { metadata: { labels } }) {
  if (!random.chance(0.5)) return;
  world.after(random.between(1, 15) * SECOND, async () => {
    if (await world.restart(labels.app, { 'node-medic/moved-from': null }))
      note(`the restart of ${labels.app} is undone`);
  });
}

export const moveServices: Feature = {
  share: 0.15,
  configure({ removal, marks }) {
    removal.moveServices = true;
    marks.push('', 'surge', 'surge');
  },
  async setUp({ world, random }) {
    for (const [name, replicas] of Object.entries({ blog: 1, wiki: 1, shop: random.pick([2, 4, 8]) }))
      await world.create('deployments', aWorkload({ name, replicas, readyAfter: random.pick([5, 21]) * SECOND }));
  },
  on: { restarted: reconcile },
  shows: ['we restart a Deployment', 'restarted'],
};
