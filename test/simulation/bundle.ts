// Bundles the simulation with the product, which makes it much faster, and takes guards out of the product.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';
import { withFastSpreads } from '../faster-code.js';
import { GUARDS } from './guards.js';

const PRODUCT = ['functions', 'shared'];
const SEEDS = Array.from({ length: 300 }, (_, index) => index + 1);

function patternOfToken(token: string) {
  if (token === '_') return '(\\w+)';
  if (/\w/.test(token)) return token;
  return /[)\]}]/.test(token) ? `,?\\s*\\${token}` : `\\${token}`;
}

/** Matches the expression however the formatter has broken its lines. */
const patternOf = (expression: string) =>
  new RegExp(
    expression
      .match(/\w+|\S/g)
      .map(patternOfToken)
      .join('\\s*'),
    'g',
  );

const sources = PRODUCT.flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => ({ path: resolve(folder, name), text: readFileSync(resolve(folder, name), 'utf8') })),
);

/** A guard is found by its text, so files can move freely. */
function filesOf(guard: string) {
  const { edit, near = '' } = GUARDS[guard];
  const pattern = patternOf(edit[0]);
  return sources.filter(({ text }) => text.includes(near) && text.search(pattern) >= 0).map(({ path }) => path);
}

/** Puts a switch around each guard that is found in exactly one file. */
function switches(plugin) {
  const located = Object.keys(GUARDS).map((guard) => ({ guard, files: filesOf(guard) }));
  plugin.onLoad({ filter: /\.ts$/ }, ({ path }) => {
    let contents = readFileSync(path, 'utf8');
    for (const { guard } of located.filter(({ files }) => files.length === 1 && files[0] === path)) {
      const [expression, replacement] = GUARDS[guard].edit;
      const isOut = `globalThis.removedGuard === ${JSON.stringify(guard)}`;
      contents = contents.replace(patternOf(expression), `(${isOut} ? (${replacement}) : $&)`);
    }
    return { contents, loader: 'ts' };
  });
}

/** Gives the bundle's path. */
export async function bundleSimulation({ switchable = false } = {}) {
  const outfile = resolve('.cache/simulation', switchable ? 'switchable.mjs' : 'whole.mjs');
  await build({
    entryPoints: ['test/simulation/history.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    plugins: switchable ? [{ name: 'switch-guards', setup: switches }] : [],
  });
  writeFileSync(outfile, withFastSpreads(readFileSync(outfile, 'utf8')));
  return outfile;
}

/** The first seed that fails as expected without the guard, and passes with it. `simulation` is the switchable bundle. */
export async function firstFailureWithout(guard: string, simulation) {
  const { edit, needs = [], likelySeed = 1, breaks } = GUARDS[guard];
  const files = filesOf(guard);
  if (files.length !== 1) {
    const found = files.length === 0 ? 'is no longer in the product' : `is in ${files.join(' and ')}, so add "near"`;
    throw new Error(`The expression "${edit[0]}" ${found}. Update "${guard}" in test/simulation/guards.ts.`);
  }
  const play = async (seed, removedGuard?) => {
    Object.assign(globalThis, { removedGuard });
    const { failures } = await simulation.playHistories(seed, 1, needs);
    Object.assign(globalThis, { removedGuard: undefined });
    return failures[0];
  };
  for (const seed of new Set([likelySeed, ...SEEDS])) {
    const failure = await play(seed, guard);
    if (breaks.test(failure?.violation ?? '') && !(await play(seed))) return failure;
  }
  return undefined;
}
