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
];

/** These mostly wait for the command line, so they run beside the others. */
const OF_COMMANDS = [
  'commands',
  'deployed-config',
  'gate-commands',
  'operating',
  'remedy-commands',
  'roll-command',
  'service-commands',
  'status-flags',
  'unwatched',
];

const files = import.meta.glob(['./*.ts', '!./{files,privileges,scenario}.ts', '!./*.test.ts']);

export async function loadScenarios(part: 'commands' | 'functions') {
  for (const [file, load] of Object.entries(files)) {
    const name = file.slice('./'.length, -'.ts'.length);
    const isInPart = OF_COMMANDS.includes(name) === (part === 'commands');
    if (isInPart && (!isReal || ON_BOTH_CLUSTERS.includes(name))) await load();
  }
}
