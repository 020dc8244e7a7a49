// Builds dist/: a bundle for each function, the command line, the CDK app, the construct and the configuration's JSON Schema.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { build } from 'esbuild';
import * as z from 'zod';
import { configSchema } from '../shared/config/schema.js';
import { TIMEOUT_SECONDS } from '../shared/names/functions.js';
import { appBundle, cliBundle, functionBundle, libraryBundle } from './bundles.js';

/** An unchanged file is left alone, because `cdk synth` builds while other programs may be reading it. */
function save(path: string, text: string): void {
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
}

const bundles = [...Object.keys(TIMEOUT_SECONDS).map(functionBundle), cliBundle, appBundle, libraryBundle];
const files = (await Promise.all(bundles.map(build))).flatMap(({ outputFiles = [] }) => outputFiles);
for (const { path, text } of files) save(path, text);

// Split files are named after their content, so those of an earlier build would stay, and be deployed.
const built = new Set(files.map(({ path }) => path));
for (const name of readdirSync('dist', { recursive: true, encoding: 'utf8' })) {
  const path = resolve('dist', name);
  if (name.endsWith('.mjs') && !built.has(path)) rmSync(path, { force: true });
}

const schema = { ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }), title: 'node-medic.yaml' };
save('dist/schema.json', `${JSON.stringify(schema, null, 2)}\n`);

if (process.argv.includes('--types')) execSync('tsc --project tsconfig.types.json', { stdio: 'inherit' });
