import type { Command } from 'commander';
import pMap from 'p-map';
import { standingReports } from '../../functions/reaper/api.js';
import { nameSome } from '../../shared/basics/text.js';
import { allMarkKeys } from '../../shared/config/policy.js';
import { updateNode } from '../../shared/kube/api.js';
import type { NodeEdit, NodeView } from '../../shared/kube/node.js';
import { BAD_TAINT, NOTE_ANNOTATION } from '../../shared/names/keys.js';
import { dismissAll, NO_REPORTS, reportsAnnotation } from '../../shared/state/reports.js';
import { peek } from '../../shared/state/stored.js';
import { type CommonOptions, configOf, defineCommand, live } from '../command.js';
import { connectKube, wakeReaper } from '../connect.js';
import { print } from '../output.js';
import { assertOneSelection, selectNodes } from '../select-nodes.js';

async function unmark(names: string[], options: CommonOptions & { selector?: string }): Promise<void> {
  assertOneSelection(names, options.selector);
  const config = await configOf(options);
  const kube = await connectKube(options, config);
  const keys = allMarkKeys(config).add(BAD_TAINT);
  const withoutMarks = (node: NodeView): NodeEdit | undefined => {
    const taints = node.taints.filter(({ key }) => !keys.has(key));
    if (taints.length < node.taints.length) return { taints, annotations: { [NOTE_ANNOTATION]: null } };
    // A report that a guard holds has no taint yet, and would get one as soon as the guard lifts.
    const log = peek(reportsAnnotation, node) ?? NO_REPORTS;
    const isSuspect = standingReports(node, log, config.health, Date.now()).length > 0;
    return isSuspect ? { annotations: reportsAnnotation.write(node, dismissAll(log, Date.now())) } : undefined;
  };
  const nodes = await selectNodes(kube, names, options.selector);
  const unmarked = (
    await pMap(nodes, async (node) => ((await updateNode(kube, node, withoutMarks)) ? [node.name] : []), {
      concurrency: 8,
    })
  ).flat();
  const woken = unmarked.length > 0 && (await wakeReaper(config));
  print(options, { unmarked, woken }, () => [
    unmarked.length > 0
      ? `Unmarked ${nameSome(unmarked)}. The reaper undoes what it did.`
      : 'None of those nodes is marked or reported.',
  ]);
}

export function addUnmark(program: Command): void {
  live(
    defineCommand(
      program,
      'unmark [nodes...]',
      'cancel a removal, and dismiss the reports so far',
      'node-medic unmark ip-10-0-1-7.ec2.internal',
    ),
  )
    .option('-l, --selector <labels>', 'unmark every node with these labels')
    .option('-y, --yes', 'accepted for symmetry; unmark never asks')
    .action((names: string[], _, command: Command) => unmark(names, command.optsWithGlobals()));
}
