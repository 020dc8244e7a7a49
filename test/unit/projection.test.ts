// Every small group, every earlier call of ours, and every change that the projection then allows.
import { expect, it } from 'vitest';
import { AutoScalingModel } from '../../sandbox/aws/auto-scaling.js';
import { toGroup } from '../../shared/aws/to-group.js';
import { MINUTE } from '../../shared/basics/time.js';
import { project, sizeRefusal } from '../../shared/machines/projection.js';

const ZONES = ['a', 'b', 'c'];
const SIZES = [0, 1, 2];

/** Zones are alike, so only rising sizes are tried. `standby` is the zone of one more machine, which is in Standby. */
const GROUPS = SIZES.flatMap((a) => SIZES.flatMap((b) => [...SIZES, 3].map((c) => [a, b, c])))
  .filter(([a, b, c]) => a <= b && b <= c)
  .flatMap((sizes) => [undefined, ...ZONES].flatMap((standby) => [-1, 0, 1].map((due) => ({ sizes, standby, due }))));

function build({ sizes, standby, due }) {
  let time = 0;
  const clock = { now: () => time, hasCome: (at) => at <= time, touch() {} };
  const aws = new AutoScalingModel(clock as any);
  const zones = [...sizes.flatMap((size, index) => Array(size).fill(ZONES[index])), ...(standby ? [standby] : [])];
  const group = aws.addGroup({ name: 'web', managed: false, size: zones.length, zones: ZONES, max: 9 });
  for (const [index, instance] of group.instances.entries()) instance.zone = zones[index];
  if (standby) group.instances.at(-1).state = 'Standby';
  group.desired = Math.max(0, zones.length - Number(Boolean(standby)) + due);
  let endedByAws = 0;
  aws.onTerminate = (_instance, cause) => (endedByAws += Number(cause !== 'call'));
  return {
    describe: () => toGroup(aws.DescribeAutoScalingGroups({}).AutoScalingGroups[0]),
    tick: () => aws.tick(),
    call({ kind, id, decrement: ShouldDecrementDesiredCapacity, to }) {
      try {
        if (kind === 'terminate')
          aws.TerminateInstanceInAutoScalingGroup({ InstanceId: id, ShouldDecrementDesiredCapacity });
        if (kind === 'enterStandby') aws.EnterStandby({ InstanceIds: [id], ShouldDecrementDesiredCapacity } as any);
        if (kind === 'exitStandby') aws.ExitStandby({ InstanceIds: [id] } as any);
        if (kind === 'setDesired') aws.SetDesiredCapacity({ AutoScalingGroupName: group.id, DesiredCapacity: to });
        return true;
      } catch (error) {
        if (!/ValidationError|ScalingActivity/.test(`${error.code} ${error.name}`)) throw error;
        return false;
      }
    },
    /** How many instances the stand-in has ended by itself once the group is at rest. */
    endedAtRest() {
      for (let minute = 0; minute < 12; minute++, time += MINUTE) aws.tick();
      return endedByAws;
    },
  };
}

function changesTo(group, except?) {
  const machines = [...group.machines.values()].filter(({ id }) => id !== except);
  const onePerZone = ZONES.flatMap(
    (zone) => machines.find((each) => each.zone === zone && each.state === 'serving') ?? [],
  );
  return [
    ...onePerZone.flatMap(({ id }) =>
      ['terminate', 'enterStandby'].flatMap((kind) => [true, false].map((decrement) => ({ kind, id, decrement }))),
    ),
    ...machines.filter(({ state }) => state === 'standby').map(({ id }) => ({ kind: 'exitStandby', id })),
    ...[-1, 0, 1].map((step) => ({ kind: 'setDesired', to: group.desired + step })),
  ] as any[];
}

const asChange = (group, change) => ({ ...change, machine: group.machines.get(change.id) });

const isAllowed = (group, calls, change) =>
  !sizeRefusal(
    project(
      group,
      calls.map((call) => asChange(group, call)),
    ),
    asChange(group, change),
  );

/** What came of an earlier call, and what the next Describe shows of it. */
const PASTS = ['answered', 'replyLost', 'requestLost'].flatMap((fate) =>
  ['stale', 'beforeAwsReacts', 'fresh'].map((view) => ({ fate, view })),
);

function replay(shape, earlier, { fate, view }, looks = true) {
  const world = build(shape);
  const look = (when) => (looks && view === when ? world.describe() : undefined);
  let described = look('stale');
  if (!earlier) return { world, described, calls: [] };
  const isAccepted = fate === 'requestLost' || world.call(earlier);
  described ??= look('beforeAwsReacts');
  world.tick();
  described ??= look('fresh');
  return { world, described, calls: isAccepted ? [{ ...earlier, inDoubt: fate !== 'answered' }] : [] };
}

it('no change that the projection allows makes Auto Scaling end another instance', () => {
  const harmful = [];
  const allowed = new Set();
  for (const shape of GROUPS) {
    const first = build(shape).describe();
    for (const earlier of [undefined, ...changesTo(first).filter((change) => isAllowed(first, [], change))])
      for (const past of earlier ? PASTS : PASTS.slice(0, 1)) {
        const { world: untouched, described, calls } = replay(shape, earlier, past);
        const endedAnyway = untouched.endedAtRest();
        // After an earlier call, only the changes that the projection could refuse are tried again.
        const changes = changesTo(described, earlier?.id).filter(({ decrement }) => !earlier || decrement !== false);
        for (const change of changes.filter((each) => isAllowed(described, calls, each))) {
          const { world } = replay(shape, earlier, past, false);
          world.call(change);
          allowed.add(`${change.kind} ${change.decrement ?? ''}`.trim());
          if (world.endedAtRest() > endedAnyway) harmful.push(JSON.stringify({ shape, earlier, past, change }));
        }
      }
  }
  expect(harmful.slice(0, 5), `${harmful.length} harmful changes`).toEqual([]);
  expect([...allowed].sort()).toEqual([
    'enterStandby false',
    'enterStandby true',
    'exitStandby',
    'setDesired',
    'terminate false',
    'terminate true',
  ]);
});
