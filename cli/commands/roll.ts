import type { Command } from 'commander';
import pMap from 'p-map';
import { groupBy } from '../../shared/basics/collections.js';
import { InputError } from '../../shared/basics/errors.js';
import { count, plain } from '../../shared/basics/text.js';
import { listNodes, updateNode } from '../../shared/kube/api.js';
import { hasStatus } from '../../shared/kube/errors.js';
import type { NodeView } from '../../shared/kube/node.js';
import { isGoing, lifeOf } from '../../shared/lifecycle/life.js';
import { ROLL_ANNOTATION } from '../../shared/names/keys.js';
import { ROLL_MODES, type Roll, rollAnnotation } from '../../shared/state/roll.js';
import { peek } from '../../shared/state/stored.js';
import { type GroupNamer, groupNamer } from '../cluster/group-members.js';
import { groupNameOf } from '../cluster/group-names.js';
import { readHistory, readLedger } from '../cluster/ledgers.js';
import { assertChoice, type Choice, inScope, leavingOut, namesOf, narrow } from '../roll/choose.js';
import { deploymentWarning, previewRoll } from '../roll/preview.js';
import { rollTimes } from '../roll/times.js';
import { Session } from '../session/session.js';
import { parseChoice } from '../terminal/choice-flags.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { confirm } from '../terminal/confirm.js';
import { tell } from '../terminal/output.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { parseTimeFlag } from '../terminal/time-flags.js';

interface RollOptions extends CommonOptions, Choice {
  mode?: string;
  reason?: string;
  cancel?: boolean;
  dryRun?: boolean;
  yes?: boolean;
}

/** Puts each node's roll on it, or takes its roll off if `rolls` has none for it. */
async function writeRolls({ kube }: Session, nodes: readonly NodeView[], rolls: Map<string, Roll>): Promise<void> {
  const write = (first: NodeView): Promise<boolean> =>
    updateNode(kube, first, (node) => {
      const annotations = rollAnnotation.write(node, rolls.get(node.name));
      return annotations[ROLL_ANNOTATION] === (node.annotations[ROLL_ANNOTATION] ?? null) ? undefined : { annotations };
    });
  await pMap(nodes, write, { concurrency: 16 }).catch((error: unknown) => {
    if (!hasStatus(error, 403)) tell('Not every node was changed. Run the same command again to finish.');
    throw error;
  });
}

function summary(nodes: readonly NodeView[], groupOf: GroupNamer): string[] {
  return [...groupBy(nodes, groupOf)].map(
    ([group, members]) =>
      `  ${members.length} in ${group ? `group ${group}` : 'groups with no label'}: ${namesOf(members)}`,
  );
}

async function start(options: RollOptions): Promise<void> {
  assertChoice(options);
  if (options.mode?.toLowerCase() === 'force')
    throw new InputError('--mode force: a roll never overrides budgets or protection. For an emergency, use mark');
  const mode = parseChoice('--mode', options.mode, ROLL_MODES) ?? 'rotate';
  const session = await Session.open(options);
  const { kube, clock, where } = session;
  const { items: nodes } = await listNodes(kube);
  const now = clock.now();
  const groupOf = await groupNamer(session, nodes, options.groups);
  const chosen = await narrow(session, await inScope(session, nodes, options, groupOf), options);
  const times = rollTimes(chosen, {
    nodes,
    history: await readHistory(kube),
    groupOf,
    areOutdated: options.outdated === true,
    now,
  });
  const rolled = leavingOut(chosen, (node) =>
    times.has(node) ? undefined : 'the node joined during the roll that is under way',
  );
  const result = { nodes: rolled.map(({ name }) => name), mode, dryRun: options.dryRun === true, woken: false };
  if (rolled.length === 0) return session.conclude(result, [`No node in ${where} needs this roll.`]);

  const reason = options.reason && plain(options.reason, 300);
  const rolls = new Map(
    [...times].map(([node, time]) => [node.name, { time, mode, reason: reason ?? peek(rollAnnotation, node)?.reason }]),
  );
  const ledger = await readLedger(kube, now);
  const lines = await previewRoll(session, nodes, rolls, ledger.pauses);
  const warning = await deploymentWarning(session);
  tell(
    [
      `This rolls ${rolled.length} of ${count(nodes.length, 'node')} in ${where}, in mode ${mode}:`,
      ...summary(rolled, groupOf),
      ...lines,
      ...(warning ? [`warning: ${warning}`] : []),
    ].join('\n'),
  );
  if (options.dryRun) return session.conclude(result, ['Nothing was changed, because of --dry-run.']);
  if (!options.yes) await confirm('Roll them?');

  await writeRolls(session, rolled, rolls);
  session.conclude({ ...result, woken: await session.wakeReaper() }, [
    `Rolling ${count(rolled.length, 'node')} in ${where}.`,
    adviseMedic('', 'To follow it to the end', 'wait', ...options.groups.flatMap((group) => ['--group', group])),
  ]);
}

async function cancel(options: RollOptions): Promise<void> {
  const { groups, selector, olderThan, outdated, mode, dryRun = false } = options;
  if (olderThan || outdated || mode) throw new InputError('--cancel takes only groups or --selector');
  if (groups.length > 0 || selector !== undefined) assertChoice(options);
  const session = await Session.open(options);
  const { items: nodes } = await listNodes(session.kube);
  const groupOf = await groupNamer(session, nodes, groups);
  const scope = await inScope(session, nodes, options, (node) => groupOf(node) ?? groupNameOf(node));
  const inRoll = scope.filter((node) => ROLL_ANNOTATION in node.annotations);
  const rolled = leavingOut(inRoll, (node) =>
    isGoing(lifeOf(node, undefined, session.clock.now())) ? 'the terminate call has been made' : undefined,
  );
  const result = { nodes: rolled.map(({ name }) => name), dryRun, woken: false };
  const listed = `${count(rolled.length, 'node')} in ${session.where}: ${namesOf(rolled)}`;
  if (rolled.length === 0) return session.conclude(result, [`There is no roll to cancel in ${session.where}.`]);
  if (dryRun) return session.conclude(result, [`This would cancel the roll of ${listed}.`]);

  await writeRolls(session, rolled, new Map());
  session.conclude({ ...result, woken: await session.wakeReaper() }, [
    `Cancelled the roll of ${listed}. Their marks and reports still stand.`,
  ]);
}

export function addRoll(program: Command): void {
  const examples = [
    'node-medic roll web ci --reason "January image"',
    'node-medic roll --older-than 30d --dry-run',
    'node-medic roll --cancel web',
  ];
  live(
    defineCommand(program, 'roll [groups...]', 'replace the nodes of groups, one first and then the rest', ...examples),
  )
    .option('-l, --selector <labels>', 'roll the nodes with these labels')
    .option('--older-than <time>', 'only nodes that are older than this, such as 30d', parseTimeFlag)
    .option('--outdated', 'only nodes whose group would now launch something else')
    .option('--mode <mode>', `how to empty them: ${ROLL_MODES.join(', ')} (default: rotate)`)
    .option('--reason <text>', 'a note that status and history show')
    .option('--cancel', 'take back the roll of these nodes, or of all')
    .option('--dry-run', 'only say what would happen')
    .option('-y, --yes', 'do not ask')
    .action((groups: string[], _, command: Command) => {
      const options: RollOptions = { ...command.optsWithGlobals(), groups };
      return options.cancel ? cancel(options) : start(options);
    });
}
