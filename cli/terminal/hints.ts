import { messageOf } from '../../shared/basics/errors.js';
import { OPERATOR_ROLE, VIEWER_ROLE } from '../../shared/install/user-roles.js';
import type { Advice } from '../../shared/names/commands.js';
import { advise, asAdvice, shellCommand } from '../../shared/names/commands.js';
import { adviseMedic } from './suggestions.js';

export const REPLACE_DAMAGED = adviseMedic('', 'To start a new one and keep a copy of it', 'repair');

const HINTS: [RegExp, string | Advice][] = [
  [/Region is missing/, 'Set AWS_REGION. If you have only Kubernetes access, pass --kubeconfig.'],
  [/Could not load credentials/, 'Sign in to AWS. If you have only Kubernetes access, pass --kubeconfig.'],
  [
    /Cannot find package '(aws-cdk-lib|constructs)'/,
    'Install it beside node-medic: npm install aws-cdk-lib constructs',
  ],
  [/No cluster found for name/, 'Check the name, AWS_REGION and which account you are signed in to.'],
  [/answered 401/, 'The cluster does not know you. Ask for an access entry, or pass --kubeconfig.'],
  [/ConfigMap \S+\/(ledger|pools|controls) is damaged/, REPLACE_DAMAGED],
  [/the namespace \S+ is missing/, adviseMedic('', 'To restore it', 'repair')],
];

const ROLES_BY_COMMAND = new Map([
  ...['status', 'history', 'wait'].map((name) => [name, VIEWER_ROLE] as const),
  ...['mark', 'unmark', 'roll', 'pause', 'resume', 'mute', 'unmute', 'repair'].map(
    (name) => [name, OPERATOR_ROLE] as const,
  ),
]);

/** Its command is for somebody else, so it is plain text and does not get the user's flags. */
function roleHint(message: string, command: string): string {
  const role = ROLES_BY_COMMAND.get(command);
  if (!role) return `${command} needs an administrator's rights; ${VIEWER_ROLE} and ${OPERATOR_ROLE} are not enough.`;
  const need = `${command} needs the ClusterRole ${role}${role === VIEWER_ROLE ? ` or ${OPERATOR_ROLE}` : ''}.`;
  const user = /User "([^"]+)"/.exec(message)?.[1];
  if (!user) return `${need} Ask an administrator to bind it to you.`;
  const name = `${role}:${user}`.replace(/[/%]/g, '-');
  const grant = shellCommand('kubectl', 'create', 'clusterrolebinding', name, '--clusterrole', role, '--user', user);
  return `${need} An administrator can give it to you with their own credentials:\n  ${grant}`;
}

/** What to do about an error whose own words come from elsewhere. */
export function hintsFor(error: unknown, command: string): Advice[] {
  const message = messageOf(error);
  if (/^Kubernetes .* answered 403/.test(message)) return [advise(roleHint(message, command))];
  return HINTS.filter(([cause]) => cause.test(message)).map(([, hint]) => asAdvice(hint));
}
