import type { Command } from 'commander';
import pMap from 'p-map';
import { InputError } from '../../shared/basics/errors.js';
import { nameSome, plain } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import { allMarkKeys } from '../../shared/config/policy.js';
import { updateNode } from '../../shared/kube/api.js';
import { unlessStatus } from '../../shared/kube/client.js';
import { formatTaint } from '../../shared/kube/node.js';
import { BAD_TAINT, NOTE_ANNOTATION } from '../../shared/names/keys.js';
import { MODES, parseMode } from '../../shared/names/modes.js';
import { BLANK_LEDGER } from '../../shared/state/ledger.js';
import { type CommonOptions, defineCommand, live } from '../command.js';
import { confirm } from '../confirm.js';
import { inspectLedger } from '../ledgers.js';
import { freshRollWarnings, outlook, withMark } from '../outlook.js';
import { tell } from '../output.js';
import { assertOneSelection, selectNodes } from '../select-nodes.js';
import { Session } from '../session.js';

interface MarkOptions extends CommonOptions {
  selector?: string;
  mode?: string;
  reason?: string;
  yes?: boolean;
}

async function mark(names: string[], options: MarkOptions): Promise<void> {
  assertOneSelection(names, options.selector);
  const mode = parseMode(options.mode);
  if (options.mode !== undefined && !mode)
    throw new InputError(`--mode ${options.mode}: must be one of ${MODES.join(', ')}`);
  const session = await Session.open(options);
  const { kube, config, clock } = session;
  if (!allMarkKeys(config).has(BAD_TAINT))
    throw new InputError(`removal.taints lacks ${BAD_TAINT}, so the reaper would ignore the mark`);
  const nodes = await selectNodes(kube, names, options.selector);

  // Nodes that wait their turn in a roll must still take the pods that leave the others.
  const isRoll = nodes.length > 1 && ['surge', 'drain'].includes(mode ?? config.removal.mode);
  const taint = {
    key: BAD_TAINT,
    value: mode,
    effect: isRoll ? 'PreferNoSchedule' : 'NoSchedule',
    timeAdded: timestamp(clock.now()),
  };
  // Marking needs no right to the ledger, which only adds to the advice.
  const ledger = (await unlessStatus(inspectLedger(kube, clock.now()), 403))?.value ?? BLANK_LEDGER;
  for (const warning of freshRollWarnings(nodes, ledger, clock.now())) tell(warning);
  if (nodes.length > 1) {
    tell((await outlook(session, nodes, taint, ledger)).join('\n'));
    if (!options.yes) await confirm('Mark them?');
  }
  const annotations = options.reason ? { [NOTE_ANNOTATION]: plain(options.reason, 300) } : undefined;
  await pMap(nodes, (node) => updateNode(kube, node, (fresh) => ({ taints: withMark(fresh, taint), annotations })), {
    concurrency: 8,
  });
  const marked = nodes.map(({ name }) => name);
  const woken = await session.wakeReaper();
  session.conclude({ marked, taint: formatTaint(taint), woken }, [
    `Marked ${nameSome(marked)} in ${session.where}.`,
    ...(session.deployed?.dryRun ? ['The deployment is a dry run, so the reaper will only say what it would do.'] : []),
    'To follow it: node-medic status --watch',
  ]);
}

export function addMark(program: Command): void {
  const examples = [
    'node-medic mark ip-10-0-1-7.ec2.internal --reason "disk errors"',
    'node-medic mark --selector eks.amazonaws.com/nodegroup=web --mode surge',
  ];
  live(defineCommand(program, 'mark [nodes...]', 'mark nodes as bad, so that they are replaced', ...examples))
    .option('-l, --selector <labels>', 'mark every node with these labels')
    .option('--mode <mode>', `how to empty them: ${MODES.join(', ')} (default: as configured)`)
    .option('--reason <text>', 'a note that status shows')
    .option('-y, --yes', 'do not ask before marking several nodes')
    .action((names: string[], _, command: Command) => mark(names, command.optsWithGlobals()));
}
