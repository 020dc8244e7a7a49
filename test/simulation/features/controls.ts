// How the person on call holds the reaper back.
import { SECOND } from '../../../shared/basics/time.js';
import { controlsStore } from '../../../shared/state/controls.js';
import type { Feature } from './feature.js';
import { SOURCES } from './reports.js';

const FOR_EVER = Number.POSITIVE_INFINITY;

/** Not awaited, because the command's own calls take their turn on the clock. */
function pause({ world, random, referee, medic }) {
  if (referee.pause.until === FOR_EVER) return undefined;
  const lasts = random.between(20, 240) * SECOND;
  world.after(0, async () => {
    await medic.pause();
    referee.pause = { from: referee.now(), until: FOR_EVER };
  });
  world.after(lasts, () => {
    referee.tell('resumed');
    return medic.resume();
  });
  return `for ${lasts / SECOND}s`;
}

function endPause({ referee }) {
  referee.pause.until = Math.min(referee.pause.until, referee.now());
}

export const pauses: Feature = {
  share: 0.15,
  actions: { pause: [3, pause] },
  on: { resumed: endPause, deleted: (stage, name) => name === 'ledger' && endPause(stage) },
  shows: ['a pause holds a node', 'decided', (_stage, reason) => reason === 'Paused'],
};

function mute({ world, random, referee, medic }) {
  const [source, lasts] = [random.pick(SOURCES), random.between(20, 400) * SECOND];
  world.after(0, async () => {
    const [at, until] = [referee.now(), referee.now() + lasts];
    await controlsStore(medic.runtime('admin').kube).update((controls) => ({
      ...controls,
      mutes: [...controls.mutes.filter((each) => each.source !== source), { source, at, until }],
    }));
    referee.requests.mutes.set(source, { from: at, until });
    for (const machine of referee.requests.machines()) referee.tell('requestChanged', machine);
  });
  return `${source} for ${lasts / SECOND}s`;
}

export const mutes: Feature = {
  share: 0.15,
  actions: { mute: [3, mute] },
  on: { deleted: ({ referee }, name) => name === 'controls' && referee.requests.mutes.clear() },
  shows: [
    'a standing report is muted',
    'requestChanged',
    ({ referee: { requests, now } }, machine) =>
      requests.standing(machine).some(({ name }) => now() < requests.mutes.get(name)?.until),
  ],
};
