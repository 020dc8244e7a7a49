import { defineConfig } from 'vitest/config';
import { hasLayer } from './scripts/layers.mjs';
import { LayerReporter } from './test/layer-reporter.js';
import { LongestFirst } from './test/longest-first.js';

const layer = (name: string, include: string[], options = {}) => ({
  test: { name, include, setupFiles: ['sandbox/loopback.ts'], testTimeout: 300_000, hookTimeout: 120_000, ...options },
});

export default defineConfig({
  test: {
    reporters: ['default', new LayerReporter()],
    maxWorkers: 2,
    // The stand-ins make much short-lived garbage.
    execArgv: ['--max-semi-space-size=64'],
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
