import { defineConfig } from 'vitest/config';
import { hasLayer } from './scripts/layers.mjs';
import { fasterCode } from './test/faster-code.js';
import { LayerReporter } from './test/layer-reporter.js';
import { LongestFirst } from './test/longest-first.js';
import { WORKER_FLAGS } from './test/node-flags.js';

// A project takes none of these from the top level.
const shared = {
  setupFiles: ['test/setup.ts'],
  testTimeout: 300_000,
  hookTimeout: 120_000,
  execArgv: WORKER_FLAGS,
  // Bundles are ready for Node as they are.
  server: { deps: { external: [/\/\.cache\/simulation\//] } },
};

const layer = (name: string, include: string[], options = {}) => ({
  plugins: [fasterCode],
  test: { name, include, ...shared, ...options },
});

export default defineConfig({
  test: {
    reporters: ['default', new LayerReporter()],
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
    projects: [
      // Its files share their workers, because the CDK takes seconds to load.
      layer('embedded', ['test/{unit,scenarios,simulation,compatibility}/**/*.test.ts'], { isolate: false }),
      ...(hasLayer('kubernetes')
        ? [layer('control-plane', ['test/{scenarios,control-plane}/*.test.ts'], { env: { TEST_CLUSTER: 'real' } })]
        : []),
      ...(hasLayer('aws') ? [layer('moto', ['test/aws/*.test.ts'])] : []),
      ...(hasLayer('aws') && hasLayer('alertmanager') ? [layer('alertmanager', ['test/alertmanager/*.test.ts'])] : []),
      ...(hasLayer('lambda') ? [layer('lambda', ['test/lambda/*.test.ts'])] : []),
      ...(process.env.TEST_TERRAFORM ? [layer('terraform', ['test/terraform/*.test.ts'])] : []),
      // Slow, and it needs the npm registry.
      ...(process.env.TEST_PACKAGE ? [layer('package', ['test/package/*.test.ts'])] : []),
    ],
  },
});
