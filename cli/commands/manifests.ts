import type { Command } from 'commander';
import { InputError } from '../../shared/basics/errors.js';
import { hasWebhook } from '../../shared/config/policy.js';
import { manifests } from '../../shared/install/manifests.js';
import { ENV } from '../../shared/run/environment.js';
import { type CommonOptions, configOf, defineCommand } from '../terminal/command.js';
import { print, tell, toYaml } from '../terminal/output.js';

const HOST_VARIABLE = 'NODE_MEDIC_WEBHOOK_HOST';
const PLACEHOLDER = `https://\${${HOST_VARIABLE}}/\${${ENV.webhookSecret}}`;

const HOW_TO_FILL_IN = [
  "The webhook's URL holds a secret, so it has two placeholders. Fill them in when you apply, with envsubst",
  "or your GitOps tool's substitution, and keep the secret out of git:",
  `  ${HOST_VARIABLE}: the stack's output WebhookHost`,
  `  ${ENV.webhookSecret}: aws secretsmanager get-secret-value --query SecretString --output text \\`,
  "    --secret-id <the stack's output WebhookSecretArn>",
];

async function printManifests(options: CommonOptions & { webhookUrl?: string }): Promise<void> {
  const config = await configOf(options);
  const { webhookUrl } = options;
  if (webhookUrl !== undefined && !/^https:\/\/[^/?#\s]+\/[^?#\s]+$/.test(webhookUrl))
    throw new InputError('--webhook-url must be https://HOST/SECRET');
  // The same objects may be applied to several clusters, so they name none.
  const items = manifests({ ...config, cluster: undefined }, () => ({ url: webhookUrl ?? PLACEHOLDER }));
  const notes = hasWebhook(config) && !webhookUrl ? HOW_TO_FILL_IN : [];
  if (notes.length > 0 && options.output && options.output !== 'text') tell(notes.join('\n'));

  print(options, { apiVersion: 'v1', kind: 'List', items }, () => [
    ...notes.map((note) => `# ${note}`),
    items.map(toYaml).join('\n---\n'),
  ]);
}

export function addManifests(program: Command): void {
  defineCommand(
    program,
    'manifests',
    'print the objects that node-medic needs in a cluster',
    'node-medic manifests | kubectl apply -f -',
  )
    .option('--cluster <name>', 'changes nothing: the objects are the same for every cluster')
    .option('--webhook-url <url>', 'https://HOST/SECRET, in place of the placeholders')
    .action((_, command: Command) => printManifests(command.optsWithGlobals()));
}
