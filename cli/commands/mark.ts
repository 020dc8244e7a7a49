import type { Command } from 'commander';
import pMap from 'p-map';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { nameSome, plain } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import { allMarkKeys, mayReboot, movesServices } from '../../shared/config/policy.js';
import { updateNode } from '../../shared/kube/api.js';
import { formatTaint, type NodeEdit, type NodeView } from '../../shared/kube/node.js';
import { BAD_TAINT, NOTE_ANNOTATION } from '../../shared/names/keys.js';
import { MODES } from '../../shared/names/modes.js';
import { REMEDIES } from '../../shared/names/remedies.js';
import { readLedger } from '../cluster/ledgers.js';
import { assertOneSelection, selectNodes } from '../cluster/select-nodes.js';
import { type MarkRequest, markFor, withMark } from '../mark/marks.js';
import { newReplacementWarnings, previewMarks } from '../mark/preview.js';
import { Session } from '../session/session.js';
import { parseChoice } from '../terminal/choice-flags.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { confirm } from '../terminal/confirm.js';
import { tell } from '../terminal/output.js';
import { adviseMedic } from '../terminal/suggestions.js';

interface MarkOptions extends CommonOptions {
  selector?: string;
  mode?: string;
  remedy?: string;
  reason?: string;
  yes?: boolean;
}

function caveats({ config, deployed }: Session, { remedy }: MarkRequest): string[] {
  if (deployed?.dryRun) return ['The deployment is a dry run, so the reaper will only say what it would do.'];
  if (remedy !== 'reboot' || mayReboot(deployed ?? config)) return [];
  return ['Reboots are off, so nothing happens until you deploy with "removal.reboot.enabled: true".'];
}

async function mark(names: string[], options: MarkOptions): Promise<void> {
  assertOneSelection(names, options.selector);
  const mode = parseChoice('--mode', options.mode, MODES);
  const remedy = parseChoice('--remedy', options.remedy, REMEDIES);
  const session = await Session.open(options);
  const { kube, config, clock } = session;
  if (!allMarkKeys(config).has(BAD_TAINT))
    throw new InputError(`removal.taints lacks ${BAD_TAINT}, so the reaper would ignore the mark`);
  const nodes = await selectNodes(kube, names, options.selector);
  const request = { mode, remedy, isOfSeveral: nodes.length > 1, timeAdded: timestamp(clock.now()) };

  const ledger = await readLedger(kube, clock.now());
  for (const warning of newReplacementWarnings(nodes, ledger, clock.now())) tell(warning);
  if (request.isOfSeveral) {
    tell((await previewMarks(session, nodes, request, ledger)).join('\n'));
    if (!options.yes) await confirm('Mark them?');
  } else if (movesServices(config)) {
    // One node may be an emergency, so a preview that fails does not stop its mark.
    const warn = (error: unknown): string[] => [`warning: there is no preview: ${messageOf(error)}`];
    tell((await previewMarks(session, nodes, request, ledger).catch(warn)).join('\n'));
  }
  const annotations = options.reason ? { [NOTE_ANNOTATION]: plain(options.reason, 300) } : undefined;
  const edit = (node: NodeView): NodeEdit => ({ taints: withMark(node, request, config), annotations });
  await pMap(nodes, (node) => updateNode(kube, node, edit), { concurrency: 8 });

  const marked = nodes.map(({ name }) => name);
  const taints = [...new Set(nodes.map((node) => formatTaint(markFor(node, request, config))))];
  const woken = await session.wakeReaper();
  session.conclude({ marked, taint: taints[0], woken }, [
    `Marked ${nameSome(marked)} in ${session.where}, with ${taints.join(' or ')}.`,
    ...caveats(session, request),
    adviseMedic('', 'To follow it', 'status', '--watch'),
  ]);
}

export function addMark(program: Command): void {
  const examples = [
    'node-medic mark ip-10-0-1-7.ec2.internal --reason "disk errors"',
    'node-medic mark --selector topology.kubernetes.io/zone=us-east-1a --mode drain',
    'node-medic mark ip-10-0-1-7.ec2.internal --mode drain --remedy reboot',
  ];
  live(
    defineCommand(
      program,
      'mark [nodes...]',
      'mark nodes as bad, to have them replaced, rebooted or quarantined',
      ...examples,
    ),
  )
    .option('-l, --selector <labels>', 'mark every node with these labels')
    .option('--mode <mode>', `how to empty them: ${MODES.join(', ')} (default: as configured)`)
    .option(
      '--remedy <remedy>',
      `what then happens to the machines: ${REMEDIES.join(', ')} (default: as marked or configured)`,
    )
    .option('--reason <text>', 'a note that status shows')
    .option('-y, --yes', 'do not ask before marking several nodes')
    .action((names: string[], _, command: Command) => mark(names, command.optsWithGlobals()));
}
