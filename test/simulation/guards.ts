import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';

/** Guards that the simulation must miss: the source text that each rests on, its replacement, and what then breaks. */
export const GUARDS = {
  'the quiet period': [
    'functions/reaper/plan/advance.ts',
    'cordonedAt + policy.quietPeriod',
    'cordonedAt',
    /could still be bound|under a running pod/,
  ],
  'the conditional write to a node': [
    'shared/kube/api.ts',
    'resourceVersion: node.resourceVersion, ',
    '',
    /no mark|unmarked or waits|without force/,
  ],
  'the record of a decrement': [
    'functions/reaper/plan/advance.ts',
    'mayHaveShrunk(subject) && !record.idle',
    'false',
    /capacity dropped 2 times/,
  ],
  'the wait for a replacement': [
    'functions/reaper/plan/slots.ts',
    'lacking(groupCase) - shortfall',
    '0',
    /removals at once/,
  ],
  'the quiet period between two claims': [
    'functions/pools/plan/tenancy.ts',
    'now < quietUntil',
    'false',
    /two exclusive workloads/,
  ],
} as const;

/** Bundles the simulation with the product, less one guard if it is named. Gives the bundle's path. */
export async function bundleSimulation(without?: string) {
  const [file, text, replacement] = without ? GUARDS[without] : [];
  const outfile = resolve('node_modules/.cache/simulation', `${without?.replaceAll(' ', '-') ?? 'whole'}.mjs`);
  const removeGuard = ({ path }) => {
    if (!file || path !== resolve(file)) return undefined;
    const source = readFileSync(path, 'utf8');
    if (!source.includes(text)) throw new Error(`${file} no longer has "${text}"`);
    return { contents: source.replace(text, replacement), loader: 'ts' as const };
  };
  const plugins = [{ name: 'remove-guard', setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, removeGuard) }];
  await build({
    entryPoints: ['test/simulation/history.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    plugins,
  });
  return outfile;
}
