import { cpSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { describe, expect, it } from 'vitest';
import { functionBundle } from '../../scripts/bundles.js';
import { folderWith, ROOT, run } from '../support/cli.js';

const FUNCTIONS = readdirSync('functions');

function treeWith(files) {
  const cwd = folderWith();
  cpSync('biome.json', join(cwd, 'biome.json'));
  for (const [name, text] of Object.entries<string>(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  return cwd;
}

/** The files of a tree that break one of the linter's rules, under the project's own settings. */
async function refusedBy(rule, files) {
  const args = ['lint', '--vcs-enabled=false', '--reporter=github', '--max-diagnostics=none', '.'];
  const { stdout } = await run(join(ROOT, 'node_modules/.bin/biome'), args, { cwd: treeWith(files) });
  const found = stdout.matchAll(new RegExp(`^::error title=lint/\\w+/${rule},file=([^,]+)`, 'gm'));
  return [...found].map(([, file]) => file.replace(/^.*node-medic-\w+\//, '')).sort();
}

/** Files that each import one path. */
const importing = (paths) =>
  Object.fromEntries(Object.entries(paths).map(([file, path]) => [file, `export type { A } from '${path}';\n`]));

describe('the linter', () => {
  it('refuses an import cycle, also one of types alone', async () => {
    const files = {
      'shared/a/one.ts': "import type { B } from './two.js';\nexport type A = B[];\n",
      'shared/a/two.ts': "import type { A } from './one.js';\nexport type B = { a: A };\n",
    };
    expect(await refusedBy('noImportCycles', files)).toEqual(Object.keys(files));
  });

  it('refuses a function that imports another, and shared/ importing a function', async () => {
    const wrong = Object.fromEntries(
      FUNCTIONS.flatMap((name) => [
        [`functions/new/${name}.ts`, `../${name}/api.js`],
        [`functions/new/deep/${name}.ts`, `../../${name}/plan/a.js`],
        [`functions/new/round/${name}.ts`, `../../../functions/${name}/api.js`],
        [`shared/a/${name}.ts`, `../../functions/${name}/api.js`],
      ]),
    );
    const right = {
      'functions/new/a.ts': '../../shared/pools/a.js',
      'functions/new/deep/b.ts': '../plan/b.js',
      'shared/a/c.ts': '../names/functions.js',
    };
    expect(await refusedBy('noRestrictedImports', importing({ ...wrong, ...right }))).toEqual(
      Object.keys(wrong).sort(),
    );
  });

  it("refuses a command that reaches past a function's api.ts", async () => {
    const wrong = {
      'cli/a.ts': '../functions/reaper/plan.js',
      'cli/commands/b.ts': '../../functions/pools/plan/reasons.js',
      'cli/commands/c.ts': '../../functions/pools/plan/api.js',
    };
    const right = { 'cli/d.ts': '../functions/reaper/api.js', 'cli/commands/e.ts': '../../functions/pools/api.js' };
    expect(await refusedBy('noRestrictedImports', importing({ ...wrong, ...right }))).toEqual(Object.keys(wrong));
  });

  const checkFolders = (paths) => {
    const roots = new Set(Object.keys(paths).map((file) => file.split('/')[0]));
    const args = [join(ROOT, 'scripts/folder-cycles.ts'), ...roots];
    return run(join(ROOT, 'node_modules/.bin/tsx'), args, { cwd: treeWith(importing(paths)) });
  };

  it.each([
    ['three folders', { 'shared/a/x.ts': '../b/y.js', 'shared/b/x.ts': '../c/y.js' }, 'shared/c/x.ts', '../a/y.js'],
    ['deep folders', { 'functions/f/a/b/x.ts': '../c/y.js' }, 'functions/f/a/c/x.ts', '../b/y.js'],
    ['a folder and its parent', { 'cli/x.ts': './a/y.js' }, 'cli/a/x.ts', '../y.js'],
    ['two parts of the source', { 'cli/x.ts': '../infra/y.js' }, 'infra/x.ts', '../cli/y.js'],
  ])('refuses a cycle between %s, though no file is in one', async (_, chain, file, path) => {
    expect(await checkFolders(chain)).toMatchObject({ code: 0 });
    expect(await checkFolders({ ...chain, [file]: path })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${file} imports ${path}`),
    });
  });
});

/** The sources in a bundle, and those of them that Node parses before the first invocation. */
async function sourcesOf(options) {
  const { outputs } = (await build({ ...options, metafile: true })).metafile;
  const loaded = new Set([`${options.outdir}/index.mjs`]);
  for (const file of loaded)
    for (const { path, kind, external } of outputs[file].imports)
      if (kind === 'import-statement' && !external) loaded.add(path);
  const inputsOf = (files) => files.flatMap((file) => Object.keys(outputs[file].inputs));
  return { all: inputsOf(Object.keys(outputs)), atColdStart: inputsOf([...loaded]) };
}

const isLateClient = (source) => /@aws-sdk\/client-(ec2|sns)\//.test(source);

describe("a function's bundle", () => {
  it.each(FUNCTIONS)(
    '%s has none of the libraries for kubeconfigs, proxies and JSON streams, and starts without the EC2 and SNS clients',
    async (name) => {
      const { all, atColdStart } = await sourcesOf(functionBundle(name));
      expect(atColdStart).toContain(`functions/${name}/index.ts`);
      expect(all.filter((source) => /@kubernetes\/client-node|proxy-agent|@streamparser/.test(source))).toEqual([]);
      expect(atColdStart.filter(isLateClient)).toEqual([]);
    },
  );

  it.each([
    ["export const load = () => import('./client.js');", false],
    ["export * from './client.js';", true],
  ])('with %s, a client is in the cold start: %s', async (text, isLoaded) => {
    const folder = folderWith({ 'index.ts': text, 'client.ts': "export { SNSClient } from '@aws-sdk/client-sns';" });
    const planted = { entryPoints: [join(folder, 'index.ts')], nodePaths: [join(ROOT, 'node_modules')] };
    const { all, atColdStart } = await sourcesOf({ ...functionBundle('planted'), ...planted });
    expect([all.some(isLateClient), atColdStart.some(isLateClient)]).toEqual([true, isLoaded]);
  });
});
