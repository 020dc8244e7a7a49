// Builds dist/: a bundle for each function, the command line, the construct and the configuration's JSON Schema.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type BuildOptions, build } from 'esbuild';
import * as z from 'zod';
import { configSchema } from '../shared/config/schema.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';

const common: BuildOptions = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.20',
  mainFields: ['module', 'main'],
  logLevel: 'warning',
  write: false,
};
// Some dependencies still call require.
const banner = { js: "import{createRequire as __cr}from'node:module';const require=__cr(import.meta.url);" };

/** An unchanged file is left alone, because `cdk synth` builds while other programs may be reading it. */
function save(path: string, text: string): void {
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
}

const results = await Promise.all([
  ...Object.keys(TIMEOUT_SECONDS).map((name) =>
    build({
      ...common,
      banner,
      minify: true,
      entryPoints: [`functions/${name}/index.ts`],
      outfile: `dist/functions/${name}/index.mjs`,
    }),
  ),
  // Split, so that a library which one command imports late is not even parsed for the others.
  build({
    ...common,
    banner,
    entryPoints: { cli: 'cli/main.ts' },
    outdir: 'dist',
    outExtension: { '.js': '.mjs' },
    splitting: true,
    chunkNames: 'cli/[name]-[hash]',
  }),
  build({
    ...common,
    entryPoints: { index: 'infra/index.ts', events: 'shared/names/events.ts' },
    outdir: 'dist',
    external: ['aws-cdk-lib', 'constructs', 'zod'],
  }),
]);

for (const { path, text } of results.flatMap(({ outputFiles = [] }) => outputFiles)) save(path, text);

const schema = { ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }), title: 'node-medic.yaml' };
save('dist/schema.json', `${JSON.stringify(schema, null, 2)}\n`);

if (process.argv.includes('--types')) execSync('tsc --project tsconfig.types.json', { stdio: 'inherit' });
