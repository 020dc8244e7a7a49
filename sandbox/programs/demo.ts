// npm start: the real handlers against the embedded cluster, on a clock that skips the waiting.
import '../loopback.js';
import { formatDuration, MINUTE } from '../../shared/basics/time.js';
import { type Group, type GroupOptions, isTerminating } from '../aws/groups.js';
import { isReady } from '../cluster/matching.js';
import { serve } from '../endpoints.js';
import { Medic } from '../medic.js';
import { World } from '../world.js';

interface Stage {
  world: World;
  medic: Medic;
  group: Group;
  say(text: string): void;
}

/** `shown` are the reason codes worth a line in this story. */
async function story(
  title: string,
  config: object,
  groups: GroupOptions[],
  shown: string[],
  play: (stage: Stage) => Promise<void>,
): Promise<void> {
  console.log(`\n${title}`);
  const world = new World(config);
  const { awsUrl, close } = await serve(world);
  const [group] = await world.start(...groups);
  if (!group) throw new Error('a story needs a group');
  const startedAt = world.clock.now();
  const say = (text: string): void =>
    console.log(`  ${formatDuration(world.clock.now() - startedAt).padStart(6)}  ${text}`);
  const gist = (message: unknown): string => String(message).replace(/(\. (?=[A-Z])|; its pods|\.$).*/, '');
  world.bus.onEvent = ({ detail: { name, reason, message } }) =>
    shown.includes(String(reason)) && say(`${name}: ${gist(message)}`);
  world.kubelet.onJoin = (name) => say(`${name} is Ready`);
  await play({ world, medic: new Medic(world, awsUrl), group, say }).finally(close);
}

console.log('node-medic, on a stand-in cluster and a stand-in AWS. Times are simulated.');

await story(
  '1. A checker reports a node whose job is still running',
  {},
  [{ name: 'web', size: 3 }],
  ['Reported', 'PodsRunning', 'Terminated'],
  async ({ world, medic, say }) => {
    await world.addPod({ name: 'training', node: 'web-1' });
    say('event: Node Unhealthy, MountFailing, for web-1');
    await medic.deliver(world.report('web-1'));
    await medic.reap();
    const { key, value, effect } = (await world.taintOn('web-1')) ?? {};
    say(`web-1 is cordoned and has the taint ${key}=${value}:${effect}`);
    await medic.sweepFor(5);
    say(`the job is still ${(await world.pod('training'))?.status.phase}`);
    await medic.sweepFor(5);
    await world.finishPod('training');
    say('the job ends');
    await medic.sweepUntil('the replacement is Ready', () => world.node('web-4'));
  },
);

await story(
  '2. A whole group is rolled by surge',
  {},
  [{ name: 'web', size: 3 }],
  ['AwaitingReplacement', 'Terminated'],
  async ({ world, medic, group, say }) => {
    await world.addApp({ name: 'shop', replicas: 6, minAvailable: 5 });
    const old = await world.nodeNames();
    say('kubectl taint nodes --all node-medic/bad=surge:PreferNoSchedule');
    for (const name of old) await world.taint(name, 'node-medic/bad=surge:PreferNoSchedule');
    let fewest = old.length;
    world.onTick = async () => {
      const ready = (await world.api.list('nodes')).filter(isReady).map(({ metadata }) => metadata.name);
      const serving = group.instances.filter((each) => ready.includes(each.nodeName) && !isTerminating(each));
      fewest = Math.min(fewest, serving.length);
    };
    await medic.sweepUntil('all are replaced', () => !group.instances.some(({ nodeName }) => old.includes(nodeName)));
    say(`done; there were never fewer than ${fewest} Ready nodes`);
  },
);

await story(
  '3. A broken checker is stopped',
  {},
  [{ name: 'web', size: 10 }],
  [],
  async ({ world, medic, group, say }) => {
    await world.addApp({ name: 'shop', replicas: 10 });
    const reported = group.instances.slice(0, 8).map(({ nodeName }) => nodeName);
    say(`events: Node Unhealthy, mode drain, for ${reported.length} of 10 nodes`);
    await medic.deliver(...reported.map((name) => world.report(name, { mode: 'drain' })));
    await medic.sweepFor(5);
    say((await world.statusOf('web-1'))?.split('. ')[0] ?? '');
    const evictions = world.wire.callsTo('create pods/eviction').length;
    say(
      `${medic.metric('OutageHeldNodes')} nodes held, which raises the alarm; ${evictions} pods evicted; ${(await world.nodeNames()).length} nodes left`,
    );
  },
);

const pool = {
  name: 'gpu',
  match: { name: 'gpu' },
  dedicated: true,
  exclusiveBy: 'team',
  onDemand: { max: 2, idleTimeout: '5m' },
};
const poolEvents = ['ScaledUp', 'Claimed', 'Unclaimed', 'NodeIdle', 'Terminated'];

await story(
  '4. A pool goes from zero to two workloads and back',
  { pools: [pool] },
  [{ name: 'gpu' }, { name: 'web', size: 1 }],
  poolEvents,
  async ({ world, medic, group, say }) => {
    for (const name of ['vision', 'speech']) {
      await world.addPod({ name, pool: 'gpu', labels: { team: name } });
      say(`pod ${name} asks for pool gpu`);
      await medic.sweepUntil(`${name} runs`, async () => (await world.pod(name))?.spec.nodeName);
      say(`pod ${name} runs on ${(await world.pod(name))?.spec.nodeName}`);
      await world.advance(10 * MINUTE);
      await world.finishPod(name);
      say(`pod ${name} ends`);
    }
    await medic.sweepUntil('the pool is empty', () => group.instances.length === 0);
    say(`the pool has ${group.instances.length} nodes; it launched ${group.launched} in all`);
  },
);
