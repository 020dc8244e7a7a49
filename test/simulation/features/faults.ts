// What goes wrong around the product, besides the single calls that weather.ts spoils.
import { SECOND } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';

function stale({ world, random, referee }) {
  const lasts = random.between(10, 120) * SECOND;
  world.autoScaling.freezeDescribe(lasts);
  referee.staleUntil = world.clock.now() + lasts;
  return `Describe for ${lasts / SECOND}s`;
}

export const staleDescribes: Feature = {
  share: 0.8,
  actions: { stale: [2, stale] },
  on: {
    /** The worst moment is just before a call of ours, which the Describe then hides. */
    calling(stage, { action }) {
      const { weather, random, referee, note } = stage;
      const isDue = weather.isBad && /Terminate|Standby/.test(action) && referee.now() >= referee.staleUntil;
      if (isDue && random.chance(0.25)) note(`stale ${stale(stage)}`);
    },
  },
  shows: ['we terminate behind a stale Describe', 'terminated', ({ referee }) => referee.now() < referee.staleUntil],
};

async function forget({ world, random, referee }) {
  const pools = world.config.pools.length > 0 ? ['pools', 'pools'] : [];
  const name = random.pick(['ledger', 'ledger', 'controls', 'history', ...pools]);
  referee.lostAt[name] = world.clock.now();
  referee.tell('deleted', name);
  await world.deleteLedger(name);
  return name;
}

export const deletedConfigMaps: Feature = {
  share: 0.25,
  actions: { delete: [2, forget] },
  shows: ['one of our ConfigMaps is deleted', 'deleted'],
};

export const outages: Feature = {
  share: 0.3,
  actions: { outage: [3, ({ weather }) => weather.startOutage()] },
  shows: ['a call meets an outage', 'troubled', ({ referee }, until) => until > referee.now() + 9 * SECOND],
};

export const slowNetwork: Feature = {
  share: 0.15,
  configure: (setting) => Object.assign(setting.latency, { kube: 200, pageOfNodes: 600, aws: 600 }),
  shows: ['we terminate over a slow network', 'terminated'],
};
