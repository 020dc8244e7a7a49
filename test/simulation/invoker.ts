import { AutoScalingClient } from '@aws-sdk/client-auto-scaling';
import { intakeHandler } from '../../functions/intake/handler.js';
import { poolsHandler } from '../../functions/pools/handler.js';
import { reaperHandler } from '../../functions/reaper/handler.js';
import { CLUSTER } from '../../sandbox/loopback.js';
import { lambdaContext } from '../../sandbox/medic.js';
import { Lost } from '../../sandbox/wire.js';
import { AutoScaling } from '../../shared/aws/auto-scaling.js';
import { Bus } from '../../shared/aws/bus.js';
import { Nodegroups } from '../../shared/aws/nodegroups.js';
import { KubeClient } from '../../shared/kube/client.js';
import { TIMEOUT_SECONDS } from '../../shared/names/functions.js';

const HANDLERS = { intake: intakeHandler, reaper: reaperHandler, pools: poolsHandler };
const silent = () => {};

/**
 * A function's services with no HTTP in between, which is what makes 100,000 histories affordable.
 * After `lifetime` calls, or at its timeout, the function is dead: nothing more that it does reaches the world.
 */
export function directRuntime(world, who, lifetime = Number.POSITIVE_INFINITY): any {
  const deadline = world.clock.now() + (TIMEOUT_SECONDS[who] ?? 600) * 1000;
  let calls = 0;
  const isDead = () => calls > lifetime || world.clock.now() > deadline;
  const ifAlive = async (call) => {
    calls++;
    if (isDead()) throw new Lost('killed');
    return call();
  };
  const client = (service): any => ({
    send: (command) =>
      ifAlive(() => world.wire.aws(who, service, command.constructor.name.replace(/Command\d*$/, ''), command.input)),
  });
  const clock = {
    now: world.clock.now,
    sleep: async (ms) => (isDead() ? Promise.reject(new Lost('killed')) : world.clock.sleep(ms)),
  };
  const transport = {
    send: (request) => ifAlive(() => world.wire.kube(who, request)),
    async *stream(path, stop) {
      yield* (await ifAlive(() => world.wire.kube(who, { method: 'GET', path }, undefined, stop))).events;
    },
  };
  return {
    config: world.config,
    clock,
    log: { info: silent, warn: silent, error: silent },
    emit: silent,
    kube: new KubeClient(transport, clock),
    autoScaling: new AutoScaling(
      {
        retrying: Object.setPrototypeOf(client('autoscaling'), AutoScalingClient.prototype),
        singleShot: client('autoscaling'),
      },
      CLUSTER,
    ),
    nodegroups: new Nodegroups(client('eks'), CLUSTER),
    bus: new Bus(client('events'), CLUSTER),
  };
}

/** Gives the handler's result, or its error. */
export const invoke = (world, who, event = {}, lifetime?) =>
  HANDLERS[who](directRuntime(world, who, lifetime))(event, lambdaContext(who)).catch((error) => error);
