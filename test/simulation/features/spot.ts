import { MINUTE } from '../../../shared/basics/time.js';
import { isEnding } from '../referee/view.js';
import type { Feature } from './feature.js';

function warn(stage, machine) {
  const { world, referee, deployment } = stage;
  if (referee.wishFor(machine).isUrgent || isEnding(machine) || machine.claimName) return undefined;
  referee.requests.add(machine, { by: 'aws', name: 'spot', mode: 'drain' });
  referee.tell('warned', machine);
  deployment.send(world.spotWarning(machine.nodeName));
  // After a fault, the promise rests on the next sweep.
  stage.schedule.keepUpFor(3 * MINUTE);
  world.after(2 * MINUTE, () => isEnding(machine) || world.autoScaling.beginTermination(machine, 'crash'));
  return machine.nodeName;
}

export const spot: Feature = {
  share: 0.3,
  actions: { spot: [3, warn] },
  shows: [
    'we evict for a Spot warning',
    'evicted',
    ({ world, referee }, { spec }) =>
      referee.requests.of(world.instanceOf(spec.nodeName)).some(({ by }) => by === 'aws'),
  ],
};
