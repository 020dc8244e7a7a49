// What AWS and other autoscalers do.
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { isEnding } from '../referee/view.js';

export function spot({ world, referee, deployment }, machine) {
  if (referee.spotWarned.has(machine) || isEnding(machine) || machine.claimName) return undefined;
  referee.reported.add(machine);
  referee.spotWarned.add(machine);
  referee.tell('warned', machine);
  deployment.send(world.spotWarning(machine.nodeName));
  world.after(2 * MINUTE, () => {
    if (isEnding(machine)) return;
    world.autoScaling.beginTermination(machine, 'crash');
    referee.tell('changedByOthers', machine.group);
  });
  return machine.nodeName;
}

export function resize({ random, referee }, { group }) {
  const desired = group.desired + random.pick([-1, 1]) * (group.weight ?? 1);
  if (group.name !== 'web' || desired < group.min || desired > group.max) return undefined;
  if (desired < group.desired) referee.tell('scaledIn', group);
  group.desired = desired;
  referee.tell('changedByOthers', group);
  return `to ${desired}`;
}

export function stale({ world, random, referee }) {
  const lasts = random.between(10, 120) * SECOND;
  world.autoScaling.freezeDescribe(lasts);
  referee.staleUntil = world.clock.now() + lasts;
  referee.tell('frozen');
  return `Describe for ${lasts / SECOND}s`;
}

export const outage = ({ weather }) => weather.startOutage();
