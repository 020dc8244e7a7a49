import { createServer } from 'node:https';
import { setTimeout as delay } from 'node:timers/promises';
import { aPod, aTaint } from '../../sandbox/cluster/objects.js';
import { Deployment } from '../../sandbox/deployment.js';
import { base64, certificate, closeServer, listen } from '../../sandbox/net.js';
import { foreignWarnings, leaveLock, throttleDescribe } from '../support/faults.js';
import { interleave, median, report, spread } from './figures.js';
import { inParallel } from './stage.js';

const ROUNDS = 3;
const CONFIG = { removal: { quietPeriod: 0 } };
const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

/** Settles when the pod has gone. With no grace period, that is when it is evicted. */
async function evicted({ plane }, { metadata: { name, resourceVersion } }) {
  const stop = new AbortController();
  const path = `/api/v1/pods?watch=true&resourceVersion=${resourceVersion}&fieldSelector=metadata.name=${name}`;
  for await (const { type } of plane.admin.stream(path, stop.signal)) if (type === 'DELETED') return performance.now();
}

/** 25 pods of a node that drains sit behind an eviction webhook that never answers. Gives a function that ends it. */
async function hangWebhook({ world }, node) {
  const server = createServer(certificate, () => {});
  const webhook = {
    name: 'hung.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${await listen(server)}/`, caBundle: base64(certificate.cert) },
    namespaceSelector: { matchLabels: { hung: 'yes' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] }],
  };
  await world.addNamespace('hung', { hung: 'yes' });
  await world.call('POST', WEBHOOKS, { metadata: { name: 'hung' }, webhooks: [webhook] });
  for (let index = 0; index < 25; index++)
    await world.create('pods', aPod({ name: `stuck-${index}`, namespace: 'hung', node }));
  await world.taint(node, 'node-medic/bad=drain:NoSchedule');
  return async () => {
    await world.call('DELETE', `${WEBHOOKS}/hung`);
    await world.untaint(node);
    closeServer(server);
  };
}

/** From a Spot warning on intake's queue to the eviction, on a stage of 5,000 nodes. It leaves them all marked. */
export async function spotWarnings(stage) {
  const { world } = stage;
  const names = world.autoScaling.instances().map(({ nodeName }) => nodeName);
  const victims = names.splice(0, 40);

  const measure = async (work, goal, { sweeps = false, ahead = () => [], isIntakeCold = false } = {}) => {
    const bundles = { intake: stage.bundle('intake', CONFIG), reaper: stage.bundle('reaper', CONFIG) };
    const runs = [];
    const deployment = new Deployment(world, async (name, event) => {
      runs.push(bundles[name].invoke(event));
      return (await runs.at(-1)).result;
    });
    const warn = async () => {
      if (sweeps) void Promise.allSettled([bundles.reaper.invoke()]);
      if (isIntakeCold) bundles.intake.stop();
      const node = victims.pop();
      const spec = { terminationGracePeriodSeconds: 0 };
      const eviction = evicted(stage, await world.create('pods', aPod({ name: `on-${node}`, node, spec })));
      await delay(sweeps ? 2000 : 200);
      const startedAt = performance.now();
      deployment.send(...ahead(), world.spotWarning(node));
      const took = (await eviction) - startedAt;
      await Promise.race([Promise.all(runs.splice(0)), delay(4000)]);
      return took;
    };
    await warn();
    const { times } = await interleave(ROUNDS, { times: warn });
    report(work, spread(times, 'ms'), median(times) < goal);
    world.bus.rules.length = 0;
    for (const bundle of Object.values<any>(bundles)) bundle.stop();
    await world.deleteLedger();
  };

  await measure('Spot warning to its first eviction, on 5,000 nodes', 1000);
  await measure('… when intake starts cold, and must list the nodes', 5000, { isIntakeCold: true });
  await measure('… behind 2,000 warnings for other clusters', 5000, { ahead: () => foreignWarnings(world, 2000) });

  await leaveLock(world);
  await measure("… with a dead run's lock", 5000);

  const endThrottling = throttleDescribe(world);
  await measure('… with DescribeAutoScalingGroups throttled', 5000);
  endThrottling();

  const endHanging = await hangWebhook(stage, names[0]);
  await measure('… with a hung webhook on another node', 5000, { sweeps: true });
  await endHanging();

  await inParallel(names, async (node) => {
    await world.create('pods', aPod({ name: `job-on-${node}`, node }));
    await world.patchNode(node, { spec: { taints: [aTaint('node-medic/bad=wait:NoSchedule')] } });
  });
  await measure('… while a sweep works through all the other nodes, marked and busy', 5000, { sweeps: true });
}
