import { ZONES } from '../../sandbox/loopback.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';
import { FEATURES } from './features/index.js';

/** What the features start from, and change. */
const plainSetting = (random, has) => ({
  has,
  removal: { quietPeriod: '3s', maxInFlight: random.pick([1, 1, 2, '10%']) },
  health: {},
  pools: [],
  /** What the ordinary groups have in common. */
  group: {
    size: random.between(3, 5),
    headroom: 15,
    zones: ZONES.slice(0, 1),
    managed: random.chance(0.6),
    standbyTime: random.pick([5, 90, 300]) * SECOND,
  },
  groupNames: ['web'],
  nodePools: [],
  latency: {},
  /** What people's marks and checkers' reports pick from. */
  marks: ['', '', 'surge', 'drain', 'force'],
  remedies: ['replace'],
  /** The times between two sweeps, once those are far apart. */
  gaps: [2 * MINUTE, 3 * MINUTE, 6 * MINUTE],
  /** How many such sweeps there are before the workloads are taken down. */
  slowRounds: random.between(0, 2),
});

function groupsOf({ group: { headroom, ...group }, groupNames, pools }) {
  const weight = group.weight ?? 1;
  const ordinary = groupNames.map((name) => ({ ...group, name, min: weight, max: (group.size + headroom) * weight }));
  return [...ordinary, ...pools.map(({ name }) => ({ name, zones: group.zones }))];
}

/** The configuration, the groups and the network of one history. It has `only` these features, or random ones. */
export function settingFor(random, only?: string[]) {
  const chosen = FEATURES.filter(([name, { share }]) => share === 1 || (only?.includes(name) ?? random.chance(share)));
  const setting = plainSetting(random, (name) => chosen.some(([each]) => each === name));
  for (const [, feature] of chosen) feature.configure?.(setting, random);
  const { removal, health, pools, group } = setting;
  const names = chosen.flatMap(([name, { share }]) => (share < 1 ? name : []));
  return {
    ...setting,
    features: chosen,
    config: { removal, health, pools },
    groups: groupsOf(setting),
    summary: `${group.size} nodes in ${group.zones.length} zones, maxInFlight ${removal.maxInFlight}, mode ${removal.mode ?? 'wait'}; ${names.join(', ')}`,
  };
}
