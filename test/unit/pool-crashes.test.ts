import { expect, it } from 'vitest';
import { Killed, TimedMedic } from '../../sandbox/timed/medic.js';
import { hang, isWrite } from '../../sandbox/wire.js';
import { World } from '../../sandbox/world.js';
import { MINUTE } from '../../shared/basics/time.js';

const pools = (taint) => [
  { name: 'gpu', match: { name: 'gpu' }, dedicated: true, taints: [taint], exclusiveBy: 'team', onDemand: { max: 5 } },
];

/** A changed pool with a node to claim and two to launch. The function dies after `writes` writes. */
async function play(writes) {
  const world = new World({ pools: pools('old:NoSchedule') }, { startAt: Date.UTC(2030, 0, 1) });
  const [group] = await world.start({ name: 'gpu', size: 1 }, { name: 'web', size: 1 });
  const medic = new TimedMedic(world);
  await medic.tendPools();
  await world.advance(MINUTE);
  await world.reconfigure({ pools: pools('new:NoSchedule') });
  for (const team of ['a', 'b', 'c']) await world.addPod({ name: team, pool: 'gpu', labels: { team } });

  let written = 0;
  world.wire.everyCall = (call, perform) => {
    if (written >= writes) {
      medic.kill('pools');
      return hang(call, perform);
    }
    written += Number(isWrite(call));
    return perform();
  };
  await medic.tendPools().catch((error) => expect(error).toBeInstanceOf(Killed));
  world.wire.everyCall = (_call, perform) => perform();
  for (let minute = 0; minute < 8; minute++) {
    await world.advance(MINUTE);
    await medic.tendPools();
  }

  const { launched, desired, tags, nodegroup } = group;
  const nodes = world.cluster
    .list('nodes')
    .map(({ metadata, spec }) => [metadata.labels, spec.taints.map(({ key }) => key).sort()]);
  const hosts = new Set(world.cluster.list('pods').flatMap(({ spec }) => spec.nodeName ?? []));
  return { written, state: { launched, desired, tags, nodegroup, nodes, hosts: hosts.size } };
}

it('pools killed between any two writes ends in the same state, with no extra instance', async () => {
  const { written, state } = await play(Number.POSITIVE_INFINITY);
  expect(state).toMatchObject({ launched: 3, desired: 3, hosts: 3 });
  expect(JSON.stringify(state)).not.toContain('old');
  expect(written).toBeGreaterThan(10);
  for (let writes = 1; writes < written; writes++)
    expect((await play(writes)).state, `after ${writes} writes`).toEqual(state);
});
