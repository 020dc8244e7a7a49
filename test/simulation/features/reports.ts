// What checkers say about nodes.
import { SECOND } from '../../../shared/basics/time.js';
import type { Feature } from './feature.js';
import { ratherMarked } from './marks.js';

export const SOURCES = ['a', 'b'];

const isHealthy = (event) => event['detail-type'] === 'Node Healthy';

/** The later word of a source wins, and a withdrawal wins a tie. */
const supersedes = (event, { name, time }) =>
  event.source === name && (Date.parse(event.time) > time || (Date.parse(event.time) === time && isHealthy(event)));

/** A report stands from its first arrival on the queue. */
function arrive({ referee, heard }, machine, event) {
  const { mode, remedy } = event.detail;
  const request = { by: 'source', name: event.source, time: Date.parse(event.time), mode, remedy };
  const isOutdated = heard.some((each) => each.detail.instanceId === machine.id && supersedes(each, request));
  if (!isHealthy(event) && !isOutdated) referee.requests.add(machine, request);
}

/** An event may come late, twice or never. */
export function send(stage, machine, type, detail, source = stage.random.pick(SOURCES)) {
  const { world, random, deployment } = stage;
  const event = world.report(machine.nodeName, detail, type, source);
  stage.referee.tell('reportSent', event);
  const delays = Array.from(
    { length: random.pick([0, 1, 1, 1, 1, 2]) },
    () => random.pick([0, 0, 5, 40, 150]) * SECOND,
  );
  if (delays.length > 0) world.after(Math.min(...delays), () => arrive(stage, machine, event));
  for (const delay of delays) world.after(delay, () => deployment.send(event));
  return [machine.nodeName, event.source, ...Object.values(detail), `arrives after [${delays}] ms`].join(' ');
}

function report(stage, machine) {
  const { random, remedies } = stage;
  return send(stage, machine, 'Node Unhealthy', {
    mode: random.pick(['wait', 'drain']),
    remedy: random.pick(remedies),
  });
}

const recover = (stage, any) => send(stage, ratherMarked(stage, any), 'Node Healthy', {});

export const reports: Feature = {
  share: 1,
  setUp: (stage) => Object.assign(stage, { heard: [] }),
  actions: { report: [3, report], recover: [2, recover] },
  on: {
    /** Intake has taken the event off the queue, so what the event replaces or withdraws no longer counts. */
    acknowledged({ referee, heard }, event) {
      const machine = SOURCES.includes(event.source) && referee.machine(event.detail.instanceId);
      if (!machine) return;
      heard.push(event);
      referee.requests.end(machine, (request) => supersedes(event, request));
      for (const request of referee.requests.of(machine))
        request.isHeard ||= request.name === event.source && request.time === Date.parse(event.time);
    },
  },
  shows: [
    'a node is terminated on a report alone',
    'terminated',
    ({ referee }, machine) => referee.requests.standing(machine)[0]?.time && !referee.wishFor(machine).isByPerson,
  ],
};
