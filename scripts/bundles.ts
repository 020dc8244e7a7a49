// How esbuild makes each program in dist/.
import type { BuildOptions } from 'esbuild';

const common = {
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.20',
  mainFields: ['module', 'main'],
  logLevel: 'warning',
  write: false,
} satisfies BuildOptions;

const program = {
  ...common,
  // What is imported late goes into a file of its own, so that a cold start does not even parse it.
  splitting: true,
  minify: true,
  outExtension: { '.js': '.mjs' },
  // Some dependencies still call require.
  banner: { js: "import{createRequire as __cr}from'node:module';const require=__cr(import.meta.url);" },
} satisfies BuildOptions;

const PEERS = ['aws-cdk-lib', 'constructs'];

export const functionBundle = (name: string): BuildOptions => ({
  ...program,
  entryPoints: [`functions/${name}/index.ts`],
  outdir: `dist/functions/${name}`,
});

export const cliBundle: BuildOptions = {
  ...program,
  entryPoints: { cli: 'cli/main.ts' },
  outdir: 'dist',
  chunkNames: 'cli/[name]-[hash]',
  // node-fetch uses it only where Node has no URL, and its tables would be loaded with every kubeconfig.
  alias: { 'whatwg-url': 'node:url' },
  external: PEERS,
};

/** What `cdk deploy` runs in a checkout. */
export const appBundle: BuildOptions = {
  ...program,
  entryPoints: ['infra/app.ts'],
  outdir: 'dist',
  // The CDK names constructs' classes in its errors.
  minify: false,
  external: PEERS,
};

export const libraryBundle: BuildOptions = {
  ...common,
  entryPoints: { index: 'infra/index.ts', events: 'shared/names/events.ts' },
  outdir: 'dist',
  external: [...PEERS, 'zod'],
};
