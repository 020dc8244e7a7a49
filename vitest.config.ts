import { defineConfig } from 'vitest/config';
import { hasLayer } from './scripts/layers.mjs';
import { LayerReporter } from './test/layer-reporter.js';
import { LongestFirst } from './test/longest-first.js';

const layer = (name: string, include: string[], env = {}) => ({
  test: { name, include, env, setupFiles: ['sandbox/loopback.ts'], testTimeout: 300_000, hookTimeout: 120_000 },
});

export default defineConfig({
  test: {
    reporters: ['default', new LayerReporter()],
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
    projects: [
      layer('embedded', ['test/{unit,scenarios,simulation,compatibility}/**/*.test.ts']),
      ...(hasLayer('kubernetes')
        ? [layer('control-plane', ['test/{scenarios,control-plane}/*.test.ts'], { TEST_CLUSTER: 'real' })]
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
