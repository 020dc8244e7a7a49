// Long jobs, and the deadlines that they pass.
import { DAY, HOUR, MINUTE } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';
import { addPod } from './jobs.js';

const LONG_JOBS = [
  { runsFor: 3 * HOUR },
  { runsFor: 3 * DAY },
  { runsFor: 3 * DAY, annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  { startsAfter: 2 * HOUR },
];

const addLongJob = (stage) => addPod(stage, stage.random.pick(LONG_JOBS));

const isTimeout = (_stage, reason) => reason === 'WaitTimeout' || reason === 'DrainTimeout';

/** These meet the default timeouts. */
export const longJobs: Feature = {
  share: 0.2,
  configure(setting) {
    setting.gaps.push(20 * MINUTE, 70 * MINUTE, 70 * MINUTE, 25 * HOUR);
    setting.slowRounds += 3;
  },
  setUp: addLongJob,
  actions: { 'long job': [5, addLongJob] },
  shows: ['a node with a job of hours or days passes a timeout', 'decided', isTimeout],
};

export const shortTimeouts: Feature = {
  share: 0.2,
  configure({ removal }) {
    const timeouts = { waitTimeout: '4m', drainTimeout: '2m', startTimeout: '5m', joinTimeout: '4m' };
    Object.assign(removal, { ...timeouts, volumeTimeout: '10s' });
  },
  shows: ['a node passes a short timeout', 'decided', isTimeout],
};

export const escalate: Feature = {
  share: 0.12,
  configure: ({ removal }) => Object.assign(removal, { onTimeout: 'escalate', waitTimeout: '4m', drainTimeout: '2m' }),
  shows: [
    'a timeout leads to a harsher mode',
    'evicted',
    ({ world, referee }, { spec }, { action }) => {
      const [asked] = referee.wishFor(world.instanceOf(spec.nodeName)).modes;
      return action === 'delete pods' ? asked !== 'force' : asked === 'wait';
    },
  ],
};
