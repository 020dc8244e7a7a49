// Finds the commands that a sentence offers, as shared/names/commands.ts writes them.
import { shellCommand } from '../../shared/names/commands.js';

/** How the user reached the cluster. */
export interface Target {
  cluster?: string;
  kubeconfig?: string;
  context?: string;
}

const WORD = String.raw`(?:'[^']*'|\\'|[\w@%+=:,./|-])+?`;
const OFFER = new RegExp(String.raw`(?<=: )((?:node-medic|kubectl|aws|npx)(?: ${WORD})+?)(?:\. |\.?$)`, 'gm');

/** Prose and commands in turn, starting with prose. The full stop after a command is dropped. */
export const splitOffers = (text: string): string[] => text.split(OFFER);

const flags = (values: Target): string[] =>
  Object.entries(values).flatMap(([name, value]) => (value ? shellCommand(`--${name}`, value) : []));

function aim(command: string, { cluster, kubeconfig, context }: Target): string {
  const [program, name = ''] = command.split(' ');
  if (program === 'kubectl') return [command, ...flags({ kubeconfig, context })].join(' ');
  const wanted = flags({ cluster, kubeconfig, context });
  if (program !== 'node-medic' || wanted.length === 0 || ['plan', 'explain', 'admit'].includes(name)) return command;
  const own = / --cluster \S+/.exec(command)?.[0] ?? '';
  // These need AWS, so they keep the cluster's name even for a user who gave none.
  const needsName = !cluster && ['doctor', 'sweep', 'repair', 'uninstall'].includes(name);
  return [needsName ? command : command.replace(own, ''), ...wanted].join(' ');
}

/** The same text, with each command going to the cluster in the way that the user did. */
export const aimOffers = (text: string, target: Target): string =>
  text.replace(OFFER, (whole, command: string) => {
    const aimed = command.split(' | ').map((part) => aim(part, target));
    return aimed.join(' | ') + whole.slice(command.length);
  });
