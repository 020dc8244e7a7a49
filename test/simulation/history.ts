import { isFinished, taintOf } from '../../sandbox/cluster/matching.js';
import { pathOf } from '../../sandbox/cluster/objects.js';
import { sqsBatch } from '../../sandbox/medic.js';
import { TimedMedic } from '../../sandbox/timed/medic.js';
import { World } from '../../sandbox/world.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { Mischief } from './mischief.js';
import { randomFrom } from './random.js';
import { Referee } from './referee.js';

const START = Date.UTC(2030, 0, 1);
const MOST_CALM_ROUNDS = 40;

const invoke = (world, who, event = {}, lifetime?) => world.medic.run(who, event, lifetime).catch((error) => error);

function setUp(random) {
  const pool = {
    name: 'pool',
    match: { name: 'pool' },
    dedicated: true,
    exclusiveBy: 'team',
    onDemand: { max: 2, idleTimeout: '2m' },
    removal: { shrink: false },
  };
  const hasPool = random.chance(0.35);
  const config = {
    removal: { quietPeriod: '3s', maxInFlight: random.between(1, 2), shrink: random.chance(0.3) },
    pools: hasPool ? [pool] : [],
  };
  const groups = [
    { name: 'web', size: random.between(3, 5), min: 1, zones: ['us-east-1a'], managed: random.chance(0.5) },
    ...(hasPool ? [{ name: 'pool', zones: ['us-east-1a'] }] : []),
  ];
  return {
    world: new World(config, { startAt: START }),
    groups,
    summary: `${JSON.stringify(config.removal)}, ${groups[0].size} nodes${hasPool ? ', a pool' : ''}`,
  };
}

/** What is still amiss in a world that has been calm. */
async function leftovers(world, mischief) {
  const ledger = await world.medic.ledger();
  const nodes = world.cluster.list('nodes');
  return [
    ...nodes
      .filter((node) => taintOf(node, 'node-medic/bad'))
      .map(({ metadata }) => `${metadata.name} is still marked: ${metadata.annotations?.['node-medic/status']}`),
    ...nodes
      .filter(({ spec, metadata }) => spec.unschedulable && !mischief.userCordons.has(metadata.name))
      .map(({ metadata }) => `${metadata.name} is cordoned`),
    ...world.autoScaling
      .instances()
      .filter(({ state, group }) => state !== 'InService' || group.name === 'pool')
      .map(({ nodeName, state }) => `${nodeName} is ${state}`),
    ...world.cluster
      .list('pods')
      .filter((pod) => pod.metadata.labels?.team && !isFinished(pod))
      .map(({ metadata }) => `${metadata.name} has not run`),
    ...Object.values<any>(ledger.groups).flatMap(({ slots }) =>
      slots.map(({ instanceId }) => `${instanceId} has a slot`),
    ),
  ];
}

/** Faults stop, and people do what the alarms ask: drop the budget, fix the checker, resume. */
async function calmDown(world, mischief, referee) {
  mischief.faultsOn = false;
  await world.call('DELETE', pathOf('poddisruptionbudgets', 'default', 'app'));
  await world.call('DELETE', pathOf('replicasets', 'default', 'app'));
  for (const pod of await world.podsOf('app')) await world.kubelet.removePod(pod);
  let amiss = [];
  for (let round = 0; round < MOST_CALM_ROUNDS && !referee.violation; round++) {
    const held = world.cluster
      .list('nodes')
      .filter(({ metadata }) => metadata.annotations?.['node-medic/status']?.startsWith('Outage'));
    const withdrawals = held.flatMap(({ metadata }) =>
      ['a', 'b'].map((source) => world.report(metadata.name, {}, 'Node Healthy', source)),
    );
    if (withdrawals.length > 0) await invoke(world, 'intake', sqsBatch(withdrawals));
    await world.medic.resume();
    const errors = [
      world.config.pools.length > 0 && (await invoke(world, 'pools')),
      await invoke(world, 'reaper'),
    ].filter(Boolean);
    await world.advance(2 * MINUTE);
    amiss = [...(await leftovers(world, mischief)), ...errors.map(({ stack }) => stack)];
    if (amiss.length === 0 && round > 0) return;
  }
  referee.require(amiss.length === 0, `long after the faults stopped: ${amiss.join('; ')}`);
}

/** Plays the history of one seed. */
export async function playHistory(seed) {
  const random = randomFrom(seed);
  const { world, groups, summary } = setUp(random);
  world.medic = new TimedMedic(world, { kube: 0, aws: 0, pageOfNodes: 0 });
  await world.start(...groups);
  await world.addApp({ name: 'app', replicas: 3, minAvailable: random.between(2, 3) });

  const notes = [[0, summary]];
  const note = (text) => referee.violation || notes.push([world.clock.now() - START, text]);
  const referee = new Referee(world);
  const mischief = new Mischief(world, referee, random, note);
  const run = async (who, event?) => {
    const lifetime = random.chance(0.15) ? random.between(1, 40) : undefined;
    if (lifetime) note(`${who} will be killed after ${lifetime} calls`);
    const outcome = await invoke(world, who, event, lifetime);
    const errors = outcome?.errors ?? [outcome];
    for (const error of errors.flatMap((each) => [each, each?.cause]))
      referee.require(!(error instanceof TypeError), `${who} crashed: ${error?.stack}`);
  };

  for (let round = random.between(5, 9); round > 0 && !referee.violation; round--) {
    for (let actions = random.between(1, 4); actions > 0; actions--) await mischief.act();
    await world.tick();
    const events = mischief.takeEvents();
    if (events.length > 0) await run('intake', sqsBatch(events));
    const functions = world.config.pools.length > 0 ? ['pools', 'reaper'] : ['reaper'];
    if (random.chance(0.2)) await Promise.all([...functions, random.pick(functions)].map((who) => run(who)));
    else for (const who of functions) await run(who);
    referee.runEnded();
    await world.advance(random.pick([5, 20, 60, 60, 60, 200]) * SECOND);
  }
  note('faults stop');
  await calmDown(world, mischief, referee);

  const story = () =>
    notes.map(
      ([at, text]: any) => `${(at / SECOND).toFixed(1).padStart(7)}s  ${typeof text === 'function' ? text() : text}`,
    );
  const ended = world.wire.callsTo('autoscaling:TerminateInstanceInAutoScalingGroup').length;
  return { violation: referee.violation, story, calls: world.wire.calls, ended };
}

/** Plays seeds until one fails. */
export async function playHistories(from, count) {
  const totals = { histories: 0, calls: 0, terminateCalls: 0, failure: undefined };
  for (let seed = from; seed < from + count && !totals.failure; seed++) {
    const { violation, story, calls, ended } = await playHistory(seed);
    totals.histories++;
    totals.calls += calls.length;
    totals.terminateCalls += ended;
    if (violation) totals.failure = { seed, violation, story: story() };
  }
  return totals;
}

export const describeFailure = ({ seed, violation, story }, most = 40) =>
  [
    `Seed ${seed}: ${violation}`,
    story[0],
    ...story.slice(1).slice(-most),
    `Replay it in full with: npm run simulate -- --seed ${seed}`,
  ].join('\n');
