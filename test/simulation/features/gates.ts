// What gates' owners answer, and the faults that outlast a reboot.
import { MINUTE, SECOND } from '../../../shared/basics/time.js';
import { gateLabel } from '../../../shared/names/gates.js';
import type { Feature } from './feature.js';
import { ratherMarked } from './marks.js';
import { reboot } from './remedies.js';
import { send } from './reports.js';

const GATES = [
  { name: 'kafka', at: 'beforeEmptying' },
  { name: 'logs', at: 'beforeRemedy' },
  { name: 'dcgm', at: 'afterReboot' },
];

const needReboots = (setting, random) => setting.has('reboot') || reboot.configure(setting, random);

const isThere = ({ world, referee }, machine) =>
  world.instanceOf(machine.nodeName) === machine && referee.node(machine.nodeName);

async function label(stage, machine, gate, state) {
  const { world, referee } = stage;
  if (!isThere(stage, machine)) return undefined;
  await world.patchNode(machine.nodeName, { metadata: { labels: { [gateLabel(gate)]: state } } });
  referee.tell('answered', machine, { gate, state, time: referee.now(), isLabel: true });
  world.onChange();
  return `${machine.nodeName} ${gate}=${state} by label`;
}

/** The event may come late or twice, even after the gate has been asked again. */
function putOnBus({ world, random, referee, deployment, weather }, machine, gate, state) {
  const event = world.report(machine.nodeName, { instanceId: machine.id, gate, state }, 'Node Gate', 'owner');
  const lateness = () => (weather.isBad ? random.pick([0, 0, 5, 40, 150, 400]) * SECOND : 0);
  const delays = Array.from({ length: random.pick([1, 1, 2, 3]) }, lateness);
  referee.tell('answered', machine, { gate, state, time: referee.now() });
  for (const delay of delays) world.after(delay, () => deployment.send(event));
  return `${machine.nodeName} ${gate}=${state} on the bus, arrives after [${delays}] ms`;
}

const answer = (stage, machine, gate, state) => stage.random.pick([label, putOnBus])(stage, machine, gate, state);

/** While faults go on, an owner may be slow, refuse, change its mind or never answer. */
function hearQuestion(stage, { instanceId, gate }) {
  const { world, random, referee, weather, note } = stage;
  const machine = referee.machine(instanceId);
  if (!machine) return;
  const habits = [['open'], ['open'], ['open'], ['failed'], ['failed', 'open'], []];
  let delay = 0;
  for (const state of weather.isBad ? random.pick(habits) : ['open']) {
    delay += (weather.isBad ? random.pick([1, 1, 20, 90, 400]) : 1) * SECOND;
    world.after(delay, async () => note(`answer ${(await answer(stage, machine, gate, state)) ?? 'comes too late'}`));
  }
}

/** An answer that nobody has asked for, or not yet. */
const answerUnasked = (stage, any) =>
  answer(stage, ratherMarked(stage, any), stage.random.pick(stage.world.config.removal.gates).name, 'open');

/** A person opens the gates of each node whose status asks for that. */
function answerAlarms(stage) {
  const { world } = stage;
  for (const { metadata } of world.cluster.list('nodes')) {
    if (!/^Gate(Failed|Timeout)/.test(metadata.annotations?.['node-medic/status'])) continue;
    const machine = world.instanceOf(metadata.name);
    for (const { name } of world.config.removal.gates)
      if (machine && gateLabel(name) in metadata.labels) world.after(0, () => label(stage, machine, name, 'open'));
  }
}

export const gates: Feature = {
  share: 0.15,
  configure(setting, random) {
    const chosen = random.pick([GATES, GATES, ...GATES.map((gate) => [gate])]);
    const onTimeout = () => random.pick(['hold', 'hold', 'continue']);
    setting.removal.gates = chosen.map((gate) => ({ ...gate, timeout: '5m', onTimeout: onTimeout() }));
    if (chosen.some(({ at }) => at === 'afterReboot')) needReboots(setting, random);
    setting.slowRounds += 2;
  },
  setUp(stage) {
    stage.world.bus.rules.push(({ detail }) => detail.reason === 'AwaitingGate' && hearQuestion(stage, detail));
  },
  actions: { 'answer unasked': [3, answerUnasked] },
  on: { sweptCalmly: answerAlarms },
  shows: ['a gate holds a node with no answer, or with failed', 'decided', (_stage, reason) => /^Gate/.test(reason)],
};

/** The rule never fires, since its `for` is so long. After a reboot its condition is a fault all the same. */
const SLOW_RULE = { type: 'GpuReady', status: ['False'], for: '365d' };

function relapse(stage, machine) {
  const { world, random, weather, note } = stage;
  const { nodeName } = machine;
  const set = (status) => isThere(stage, machine) && world.setCondition(nodeName, SLOW_RULE.type, status);
  const report = () => note(`relapse ${send(stage, machine, 'Node Unhealthy', { mode: 'wait', remedy: 'reboot' })}`);
  if (!weather.isBad) return;
  if (random.chance(0.5)) world.after(random.between(1, 5) * MINUTE, () => isThere(stage, machine) && report());
  if (random.chance(0.5)) {
    const lasts = random.between(2, 15) * MINUTE;
    note(`${SLOW_RULE.type} of ${nodeName} is bad for ${lasts / MINUTE} minutes`);
    world.after(0, () => set('False'));
    world.after(lasts, () => set('True'));
  }
}

export const rebootFaults: Feature = {
  share: 0.12,
  configure(setting, random) {
    needReboots(setting, random);
    setting.health.conditions = [...(setting.health.conditions ?? []), SLOW_RULE];
  },
  on: { rebooted: relapse },
  shows: ['a fault keeps a rebooted node cordoned', 'keptForFault'],
};
