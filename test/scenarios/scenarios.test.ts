// One file, so that the real control plane starts once and the last tests see every call and decision of every scenario.
import { isReal } from './scenario.js';

/** The files in which the API server, the scheduler or a controller decides the outcome. The others are about AWS or time. */
const ON_BOTH_CLUSTERS = [
  'claim-sharing',
  'claims',
  'commands',
  'conditions',
  'draining',
  'finding',
  'gate-recipes',
  'installing',
  'karpenter',
  'outcomes',
  'pod-rules',
  'pools',
  'reboot-faults',
  'reboots',
  'remedies',
  'removal',
  'reports',
  'roll-command',
  'restart-policy',
  'scaling',
  'services',
  'stand-ins',
  'workloads',
].map((name) => `./${name}.ts`);

const files = import.meta.glob(['./*.ts', '!./scenario.ts', '!./privileges.ts', '!./*.test.ts']);
for (const [file, load] of Object.entries(files)) if (!isReal || ON_BOTH_CLUSTERS.includes(file)) await load();
await import('./advice/reason-advice.js');
if (!isReal) {
  await import('./advice/alarm-advice.js');
  await import('./privileges.js');
}
