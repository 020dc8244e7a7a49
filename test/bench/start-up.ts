import { execFileSync } from 'node:child_process';
import { build } from 'esbuild';
import { Bundle, bundlePath, environmentFor, urlEvent } from '../../sandbox/bundles.js';
import { configFor } from '../../sandbox/clockwork.js';
import { aPod } from '../../sandbox/cluster/objects.js';
import { LOOPBACK_ENV } from '../../sandbox/loopback.js';
import { TIMEOUT_SECONDS } from '../../shared/names/functions.js';
import { interleave, invoke, ratio, report, spread, timed } from './figures.js';

const rule = {
  name: 'ml',
  add: { tolerations: [{ key: 'ml-pod', operator: 'Exists' }], labels: { team: 'ml' }, annotations: { keep: 'yes' } },
};
const environment = {
  ...environmentFor(configFor({ webhook: true, pods: [rule] })),
  NODE_MEDIC_WEBHOOK_SECRET: 'secret',
};

/** The least that a function can load and still call DescribeCluster through the SDK. */
async function bundleEksClient() {
  const outfile = 'node_modules/.cache/bench/eks-only.cjs';
  const contents =
    "import { DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks'; new EKSClient(); new DescribeClusterCommand();";
  await build({
    stdin: { contents, resolveDir: '.' },
    outfile,
    bundle: true,
    minify: true,
    platform: 'node',
    mainFields: ['module', 'main'],
  });
  return outfile;
}

/** A whole process that loads the bundle and builds its clients, as Lambda's init phase does. */
export async function coldStart() {
  const run =
    (...args) =>
    () =>
      timed(() => execFileSync(process.execPath, args, { env: { ...LOOPBACK_ENV, ...environment } }));
  const names = Object.keys(TIMEOUT_SECONDS);
  const eksOnly = await bundleEksClient();
  const times = await interleave(41, {
    empty: run('-e', '0'),
    eksOnly: run(eksOnly),
    ...Object.fromEntries(names.map((name) => [name, run(bundlePath(name))])),
  });
  report('An empty Node process', spread(times.empty, 'ms'));
  report(
    'A bundle of only the EKS client',
    `${spread(times.eksOnly, 'ms')}: ${ratio(times.eksOnly, times.empty).toFixed(2)}x`,
  );
  for (const name of names) {
    const factor = ratio(times[name], times.empty);
    report(
      `Cold start of ${name}`,
      `${spread(times[name], 'ms')}: ${factor.toFixed(2)}x`,
      name === 'admission' ? factor <= 1.5 : undefined,
    );
  }
}

export async function admission() {
  const bundle = new Bundle('admission', environment);
  const pod: any = aPod({ name: 'step' });
  pod.spec.containers[0].env = Array.from({ length: 150 }, (_, index) => ({
    name: `VARIABLE_${index}`,
    value: 'x'.repeat(30),
  }));
  const event = urlEvent(
    '/secret/rules/ml',
    JSON.stringify({ request: { uid: '1', operation: 'CREATE', namespace: 'default', object: pod } }),
  );
  const { reviews } = await interleave(5100, { reviews: () => invoke(bundle, event) });
  bundle.stop();
  if (!reviews.every(({ result }) => JSON.parse(result.body).response.patch)) throw new Error('a review had no patch');
  const times = reviews
    .slice(100)
    .map(({ ms }) => ms)
    .sort((a, b) => a - b);
  const p99 = times[times.length * 0.99];
  report(
    'Warm admission review of a 10 KB pod',
    `p99 ${p99.toFixed(2)} ms, median ${times[times.length / 2].toFixed(2)} ms; ${reviews.at(-1).peakMb.toFixed(0)} MB`,
    p99 < 2,
  );
}
