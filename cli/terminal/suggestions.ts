// Makes a suggested command reach the cluster in the way that the user did.
import { type Advice, advise, proseOf, suggestMedic } from '../../shared/names/commands.js';

/** How the user reached the cluster. */
export interface Target {
  cluster?: string;
  kubeconfig?: string;
  context?: string;
}

const OFFLINE_COMMANDS = ['plan', 'explain', 'admit'];
/** These need AWS, so they keep the cluster's name even for a user who gave none. */
const AWS_COMMANDS = ['doctor', 'sweep', 'repair', 'uninstall'];

/** A sentence and a node-medic command, which names its cluster once it is aimed. */
export const adviseMedic = (text: string, purpose: string, ...words: (string | undefined)[]): Advice =>
  advise(text, suggestMedic({}, purpose, ...words));

export const withPrefix = (prefix: string, advice: Advice): Advice => ({ ...advice, message: prefix + advice.message });

const flagsOf = (target: Target): string[] =>
  Object.entries(target).flatMap(([name, value]) => (value ? [`--${name}`, value] : []));

function aimCommand(argv: string[], { cluster, kubeconfig, context }: Target): string[] {
  const [program, command = ''] = argv;
  // A status report's commands are aimed already.
  if (argv.includes('--kubeconfig') || argv.includes('--context')) return argv;
  if (program === 'kubectl') return [...argv, ...flagsOf({ kubeconfig, context })];
  const flags = flagsOf({ cluster, kubeconfig, context });
  if (program !== 'node-medic' || flags.length === 0 || OFFLINE_COMMANDS.includes(command)) return argv;
  const dropsOwnCluster = argv.at(-2) === '--cluster' && (cluster || !AWS_COMMANDS.includes(command));
  return [...(dropsOwnCluster ? argv.slice(0, -2) : argv), ...flags];
}

export function aimed<Item extends Advice>(item: Item, target: Target): Item {
  const suggestions = (item.suggestions ?? []).map(({ purpose, argv }) => ({
    purpose,
    argv: aimCommand(argv, target),
  }));
  return { ...item, ...advise(proseOf(item), ...suggestions) };
}
