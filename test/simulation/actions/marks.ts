// What people and checkers do to nodes.
import { SECOND } from '../../../shared/basics/time.js';
import { BAD, modeOf } from '../referee/view.js';

/** A marked node if there is one, since it is those that people unmark and checkers clear. */
function ratherMarked({ world, random }, machine) {
  const node = random.pick(world.cluster.list('nodes').filter(modeOf));
  return world.instanceOf(node?.metadata.name) ?? machine;
}

/** An event may come late, twice or never. */
function send({ world, random, deployment }, { nodeName }, type, detail) {
  const event = world.report(nodeName, detail, type, random.pick(['a', 'b']));
  for (let copies = random.pick([0, 1, 1, 1, 1, 2]); copies > 0; copies--)
    world.after(random.pick([0, 0, 5, 40, 150]) * SECOND, () => deployment.send(event));
  return [nodeName, event.source, ...Object.values(detail)].join(' ');
}

export async function mark({ world, random, referee, marks }, machine) {
  const taint = `${BAD}=${random.pick(marks)}:${random.pick(['NoSchedule', 'PreferNoSchedule'])}`;
  await world.untaint(machine.nodeName);
  await world.taint(machine.nodeName, taint);
  referee.tell('markChanged', machine);
  referee.tell('asked', machine, taint);
  return `${machine.nodeName} ${taint}`;
}

export async function unmark(stage, any) {
  const machine = ratherMarked(stage, any);
  await stage.world.untaint(machine.nodeName);
  stage.referee.tell('markChanged', machine);
  return machine.nodeName;
}

export function report(stage, machine) {
  const { random, referee, remedies } = stage;
  const detail = { mode: random.pick(['wait', 'drain']), remedy: random.pick(remedies) };
  referee.reported.add(machine);
  referee.tell('asked', machine, detail.remedy);
  return send(stage, machine, 'Node Unhealthy', detail);
}

export const recover = (stage, any) => send(stage, ratherMarked(stage, any), 'Node Healthy', {});

export async function cordon({ world, userCordons }, { group, nodeName }) {
  if (group.name !== 'web') return undefined;
  userCordons.add(nodeName);
  await world.patchNode(nodeName, { spec: { unschedulable: true } });
  return nodeName;
}

export async function sicken({ world, random, referee }, machine) {
  const set = (status) => world.setCondition(machine.nodeName, 'StorageReady', status);
  referee.reported.add(machine);
  await set('False');
  world.after(random.between(10, 300) * SECOND, () => set('True'));
  return machine.nodeName;
}

export async function die({ world, referee }, machine) {
  referee.reported.add(machine);
  await world.killKubelet(machine.nodeName);
  return machine.nodeName;
}

export async function forget({ world, random, referee, configMaps }) {
  const name = random.pick(configMaps);
  referee.lostAt[name] = world.clock.now();
  await world.deleteLedger(name);
  return name;
}
