import { afterAll, beforeAll, expect, it } from 'vitest';
import { kubeconfigFor, startControlPlane } from '../../sandbox/cluster/control-plane.js';
import { serve } from '../../sandbox/endpoints.js';
import { CLUSTER } from '../../sandbox/loopback.js';
import { Medic } from '../../sandbox/medic.js';
import type { Latency } from '../../sandbox/timed/line.js';
import { TimedMedic } from '../../sandbox/timed/medic.js';
import { isWrite } from '../../sandbox/wire.js';
import { World } from '../../sandbox/world.js';
import { cli as runCli } from '../support/cli.js';

export const isReal = process.env.TEST_CLUSTER === 'real';

/** Every call that a function made in this file's scenarios, as `who action`. */
export const callsMade = { live: new Set<string>(), dryRun: new Set<string>() };

/** Every decision that a function published in this file's scenarios. */
export const decisionsMade: { reason: string; message: string }[] = [];

let plane;
beforeAll(async () => {
  if (isReal) plane = await startControlPlane();
});
afterAll(() => plane?.stop());

interface Setting {
  config?: object;
  groups?: object[];
  /** Karpenter's. */
  nodePools?: object[];
  realTime?: boolean;
  /** Calls take virtual time, as given or as usual, and runs die at their timeout. Always on the embedded cluster. */
  timed?: true | Partial<Latency>;
}

function helpersFor(world) {
  const terminations = () =>
    world.wire.callsTo('autoscaling:TerminateInstanceInAutoScalingGroup').map(({ input }) => input);
  const ended = [];
  const endedByOthers = [];
  world.autoScaling.onTerminate = ({ nodeName }, cause) =>
    cause === 'call' ? ended.push(nodeName) : endedByOthers.push(`${nodeName} ${cause}`);
  world.karpenter.onTerminate = world.autoScaling.onTerminate;
  return {
    terminations,
    /** The names of the nodes that the product has had terminated, in order. */
    terminated: () => ended,
    /** What Auto Scaling or Karpenter ended by itself, as `node cause`. */
    endedByOthers: () => endedByOthers,
    /** The pods that the product asked to evict or delete, successfully or not. */
    disrupted: () =>
      [
        ...new Set(
          [...world.wire.callsTo('create pods/eviction'), ...world.wire.callsTo('delete pods')].map(({ name }) => name),
        ),
      ].sort(),
    /** The writes to nodes, pods and groups that `work` causes. */
    async writesDuring(work) {
      const before = world.wire.calls.length;
      await work();
      return world.wire.calls
        .slice(before)
        .filter(isWrite)
        .map(({ action }) => action)
        .filter((action) => !/configmaps|events/.test(action));
    },
  };
}

/** Gives a function that adds the world's new calls to `callsMade`. Each counts under the configuration that it was made with. */
function callNoter(world) {
  let noted = 0;
  const note = () => {
    for (const { who, action } of world.wire.calls.slice(noted))
      callsMade[world.config.dryRun ? 'dryRun' : 'live'].add(`${who} ${action}`);
    noted = world.wire.calls.length;
  };
  const reconfigure = world.reconfigure.bind(world);
  world.reconfigure = (input) => {
    note();
    return reconfigure(input);
  };
  return note;
}

function commandsFor(world, config, { awsUrl, kubeUrl }) {
  const cli = (text, options) => world.timeline.standStill(runCli(text, options));
  return {
    /** The built command line, with AWS access. */
    command: (text, options?) =>
      cli(text, {
        files: { 'node-medic.yaml': { cluster: CLUSTER, ...config } },
        env: { AWS_ENDPOINT_URL: awsUrl },
        ...options,
      }),
    /** The same with nothing but a kubeconfig. */
    kubeCommand: (text, options?) =>
      cli(`${text} --kubeconfig kubeconfig`, { files: { kubeconfig: kubeconfigFor(kubeUrl) }, ...options }),
  };
}

/** A test in a fresh world: embedded, or on the real control plane. It starts with a group `web` of three nodes unless it names its own. */
export function scenario(
  name,
  { config, groups = [{ name: 'web', size: 3 }], nodePools = [], realTime, timed }: Setting,
  play,
) {
  it(name, async () => {
    const world = new World(config, { plane: timed ? undefined : plane, realTime });
    const endpoints = await serve(world);
    const noteCalls = callNoter(world);
    let stopTicking;
    try {
      await world.cluster.clear?.();
      for (const pool of nodePools) await world.addNodePool(pool);
      const added = await world.start(...groups);
      if (realTime) stopTicking = world.keepTicking();
      await play({
        world,
        medic: timed ? new TimedMedic(world, { ...timed }) : new Medic(world, endpoints.awsUrl),
        groups: added,
        group: added[0],
        plane,
        ...endpoints,
        ...helpersFor(world),
        ...commandsFor(world, config, endpoints),
      });
      expect(world.wire.unfiredFaults(), 'injected faults that never fired').toEqual([]);
      // A check in onTick that failed while the clock moved is thrown here at the latest.
      await world.tick();
    } finally {
      world.timeline.stop();
      await stopTicking?.();
      endpoints.close();
      for (const event of world.bus.published)
        if (event['detail-type'].endsWith('Decision')) decisionsMade.push(event.detail);
      noteCalls();
    }
  });
}
