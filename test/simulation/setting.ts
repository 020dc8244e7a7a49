import { ZONES } from '../../sandbox/loopback.js';
import { MINUTE, SECOND } from '../../shared/basics/time.js';

/** What a history may have in it, and in what share of them. With everything at once, little would ever happen twice. */
const FEATURES = {
  exclusiveBy: 0.15,
  claims: 0.15,
  shrink: 0.3,
  severalZones: 0.6,
  weights: 0.1,
  atMaximum: 0.15,
  hooks: 0.25,
  conditions: 0.25,
  evictLast: 0.2,
  comebacks: 0.25,
  windows: 0.15,
  rotate: 0.2,
  reboot: 0.2,
  quarantine: 0.15,
  karpenter: 0.15,
  spot: 0.3,
  outages: 0.3,
  slowExits: 0.15,
  slowNetwork: 0.15,
};

export const START = Date.UTC(2030, 0, 1);

/** The minutes of a history that lie between two windows. */
export const CLOSED = { from: START + MINUTE, until: START + 5 * MINUTE };
const WINDOWS = [{ from: '00:05', to: '00:01' }];

const MARKS = {
  rotate: ['rotate', 'rotate', 'rotate'],
  reboot: ['reboot', 'reboot', 'drain-reboot'],
  quarantine: ['quarantine', 'drain-quarantine'],
};

const SLOW_NETWORK = { kube: 200, pageOfNodes: 600, aws: 600 };

const POOL = {
  name: 'pool',
  match: { name: 'pool' },
  dedicated: true,
  onDemand: { max: 4, idleTimeout: '2m' },
  removal: { shrink: false },
};

const CONDITIONS = [
  { type: 'Ready', status: ['False', 'Unknown'], for: '2m', mode: 'drain' },
  { type: 'StorageReady', status: 'False', for: '30s' },
];

/** The configuration, the groups and the network of one history. It has `only` these features, or random ones. */
export function settingFor(random, only?: string[]) {
  const features = only ?? Object.keys(FEATURES).filter((name) => random.chance(FEATURES[name]));
  const has = (name) => features.includes(name) || (name === 'pool' && (has('claims') || has('exclusiveBy')));
  const tenancy = has('claims') ? { claims: { maxPerClaim: 2, maxPerNamespace: 3 } } : { exclusiveBy: 'team' };
  const config = {
    removal: {
      quietPeriod: '3s',
      maxInFlight: random.pick([1, 2, '10%']),
      // A group with weights is never shrunk.
      shrink: has('shrink') && !has('weights'),
      karpenter: has('karpenter'),
      reboot: { enabled: has('reboot') },
      quarantine: { for: '10m', max: 1 },
      windows: has('windows') ? WINDOWS : [],
      evictLast: has('evictLast') ? [{ matchLabels: { last: 'true' } }] : [],
    },
    health: { drainOnScaleIn: has('hooks'), conditions: has('conditions') ? CONDITIONS : [] },
    pools: has('pool') ? [{ ...POOL, ...tenancy }] : [],
  };
  const zones = ZONES.slice(0, has('severalZones') ? random.between(2, 3) : 1);
  const [size, weight] = [random.between(3, 5), has('weights') ? 8 : undefined];
  const web = {
    name: 'web',
    size,
    zones,
    weight,
    min: weight ?? 1,
    max: (has('atMaximum') ? size : 20) * (weight ?? 1),
    managed: !has('hooks') && random.chance(0.6),
    standbyTime: random.pick([5, 90, 300]) * SECOND,
  };
  return {
    has,
    config,
    marks: ['', '', 'surge', 'drain', 'force', ...features.flatMap((name) => MARKS[name] ?? [])],
    remedies: ['replace', ...['reboot', 'quarantine'].filter(has)],
    configMaps: ['ledger', 'ledger', 'controls', 'history', ...(has('pool') ? ['pools', 'pools'] : [])],
    groups: has('pool') ? [web, { name: 'pool', zones }] : [web],
    nodePools: has('karpenter') ? [{ name: 'kp', size: 3, replicas: random.pick([undefined, 3]) }] : [],
    latency: has('slowNetwork') ? SLOW_NETWORK : {},
    summary: `${size} nodes in ${zones.length} zones, maxInFlight ${config.removal.maxInFlight}; ${features.join(', ')}`,
  };
}
