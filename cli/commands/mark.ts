import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import pMap from 'p-map';
import { decisionsOf } from '../../functions/reaper/api.js';
import { groupBy } from '../../shared/basics/collections.js';
import { InputError } from '../../shared/basics/errors.js';
import { count, nameSome, plain } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import { allMarkKeys } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import { listNodes, updateNode } from '../../shared/kube/api.js';
import type { KubeClient } from '../../shared/kube/client.js';
import type { NodeView, Taint } from '../../shared/kube/node.js';
import { formatTaint } from '../../shared/kube/node.js';
import { BAD_TAINT, NOTE_ANNOTATION } from '../../shared/names/keys.js';
import { MODES, parseMode } from '../../shared/names/modes.js';
import { type CommonOptions, configOf, defineCommand, live } from '../command.js';
import { connectKube, wakeReaper } from '../connect.js';
import { forecast } from '../forecast.js';
import { print, tell } from '../output.js';
import { assertOneSelection, selectNodes } from '../select-nodes.js';

interface MarkOptions extends CommonOptions {
  selector?: string;
  mode?: string;
  reason?: string;
  yes?: boolean;
}

const withMark = ({ taints }: NodeView, mark: Taint): Taint[] => [
  ...taints.filter(({ key }) => key !== BAD_TAINT),
  mark,
];

async function showOutlook(kube: KubeClient, config: Config, chosen: readonly NodeView[], mark: Taint): Promise<void> {
  const names = new Set(chosen.map(({ name }) => name));
  const nodes = (await listNodes(kube)).items.map((node) =>
    names.has(node.name) ? { ...node, taints: withMark(node, mark) } : node,
  );
  const decisions = decisionsOf((await forecast(kube, nodes, config)).plan).filter(({ name }) => names.has(name));
  tell(
    `This puts ${formatTaint(mark)} on ${chosen.length} of ${count(nodes.length, 'node')}. Each will be emptied and terminated. At first:`,
  );
  for (const [outlook, members] of groupBy(decisions, ({ action, reason }) => `${action} (${reason})`)) {
    tell(`${members.length} ${outlook}: ${nameSome(members.map(({ name }) => name))}`);
  }
}

async function confirm(): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const ended = new Promise<undefined>((resolve) => terminal.once('close', () => resolve(undefined)));
  const answer = await Promise.race([terminal.question('Mark them? [y/N] ').catch(() => undefined), ended]);
  terminal.close();
  if (answer === undefined)
    throw new InputError('nothing was marked: there was no answer. Pass --yes to mark without asking');
  if (!/^y(es)?$/i.test(answer.trim())) throw new Error('nothing was marked');
}

async function mark(names: string[], options: MarkOptions): Promise<void> {
  assertOneSelection(names, options.selector);
  const config = await configOf(options);
  const mode = parseMode(options.mode);
  if (options.mode !== undefined && !mode)
    throw new InputError(`--mode ${options.mode}: must be one of ${MODES.join(', ')}`);
  if (!allMarkKeys(config).has(BAD_TAINT))
    throw new InputError(`removal.taints lacks ${BAD_TAINT}, so the reaper would ignore the mark`);
  const kube = await connectKube(options, config);
  const nodes = await selectNodes(kube, names, options.selector);

  // Nodes that wait their turn in a roll must still take the pods that leave the others.
  const isRoll = nodes.length > 1 && ['surge', 'drain'].includes(mode ?? config.removal.mode);
  const taint = {
    key: BAD_TAINT,
    value: mode,
    effect: isRoll ? 'PreferNoSchedule' : 'NoSchedule',
    timeAdded: timestamp(Date.now()),
  };
  if (nodes.length > 1) {
    await showOutlook(kube, config, nodes, taint);
    if (!options.yes) await confirm();
  }
  const annotations = options.reason ? { [NOTE_ANNOTATION]: plain(options.reason, 300) } : undefined;
  await pMap(nodes, (node) => updateNode(kube, node, (fresh) => ({ taints: withMark(fresh, taint), annotations })), {
    concurrency: 8,
  });
  const marked = nodes.map(({ name }) => name);
  const woken = await wakeReaper(config);
  print(options, { marked, taint: formatTaint(taint), woken }, () => [
    `Marked ${nameSome(marked)}. Follow it with: node-medic status --watch`,
  ]);
}

export function addMark(program: Command): void {
  const examples = [
    'node-medic mark ip-10-0-1-7.ec2.internal --reason "disk errors"',
    'node-medic mark --selector eks.amazonaws.com/nodegroup=web --mode surge',
  ];
  live(defineCommand(program, 'mark [nodes...]', 'mark nodes as bad, so that they are replaced', ...examples))
    .option('-l, --selector <labels>', 'mark every node with these labels')
    .option('--mode <mode>', `${MODES.join(', ')} (default: the configured mode)`)
    .option('--reason <text>', 'a note that status shows')
    .option('-y, --yes', 'do not ask before marking several nodes')
    .action((names: string[], _, command: Command) => mark(names, command.optsWithGlobals()));
}
