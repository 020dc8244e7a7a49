import type { Command } from 'commander';
import { InputError } from '../../shared/basics/errors.js';
import { uninstall } from '../../shared/install/uninstall.js';
import { listNodes } from '../../shared/kube/api.js';
import { removalAnnotation } from '../../shared/lifecycle/record.js';
import { groupFinder } from '../../shared/machines/group.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { peek } from '../../shared/state/stored.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';

/** With another cluster's name, the records would go and the Standby instances that they stand for would stay. */
async function assertSameCluster({ kube, autoScaling, config }: Runtime): Promise<void> {
  const [{ items }, groups] = await Promise.all([listNodes(kube), autoScaling.clusterGroups()]);
  const groupOf = groupFinder(groups);
  const known = items.filter((node) => node.ready && peek(removalAnnotation, node)?.group);
  if (known.length > 0 && !items.some(groupOf))
    throw new InputError(
      `no node of the kubeconfig's cluster is in a group of "${config.cluster}"; check --cluster and AWS_REGION`,
    );
}

async function runUninstall(options: CommonOptions & { dryRun?: boolean }): Promise<void> {
  const dryRun = options.dryRun === true;
  const session = await Session.open(options);
  const runtime = session.runtime(session.config);
  if (options.kubeconfig ?? options.context) await assertSameCluster(runtime);
  const changes = await uninstall(runtime, dryRun);
  const closing = dryRun
    ? `Dry run: nothing was changed in ${session.where}.`
    : `Released everything in ${session.where}. The functions have no access now, so delete their stack.`;
  const sentences = changes.length > 0 ? [...changes, closing] : [`There is nothing to release in ${session.where}.`];
  session.conclude({ dryRun, changes: changes.map(({ message }) => message) }, sentences);
}

export function addUninstall(program: Command): void {
  live(
    defineCommand(
      program,
      'uninstall',
      'release every node, and delete our objects from the cluster',
      'node-medic uninstall --cluster prod --dry-run',
    ),
  )
    .option('--dry-run', 'only say what would be released')
    .option('-y, --yes', 'changes nothing: uninstall never asks')
    .action((_, command: Command) => runUninstall(command.optsWithGlobals()));
}
