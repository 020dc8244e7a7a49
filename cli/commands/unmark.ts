import type { Command } from 'commander';
import pMap from 'p-map';
import { reportStatusesOf } from '../../functions/reaper/api.js';
import { groupBy, lookUp, type StringMap } from '../../shared/basics/collections.js';
import { nameSome } from '../../shared/basics/text.js';
import { allMarkKeys, shortestMaxAge } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import { updateNode } from '../../shared/kube/api.js';
import type { NodeEdit, NodeView } from '../../shared/kube/node.js';
import { isGoing, lifeOf, mayBeGoing, rebootOf } from '../../shared/lifecycle/life.js';
import { BAD_TAINT, MAX_AGE_SOURCE, NOTE_ANNOTATION, ROLL_ANNOTATION, ROLL_SOURCE } from '../../shared/names/keys.js';
import { dismissAll, type Report, reportLogOf, reportsAnnotation } from '../../shared/state/reports.js';
import { rollAnnotation } from '../../shared/state/roll.js';
import { assertOneSelection, selectNodes } from '../cluster/select-nodes.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';

type Result = 'unmarked' | 'rebooting' | 'perhapsTooLate' | 'tooLate' | 'notMarked';

interface Dismissed {
  node: string;
  source: string;
  reason: string;
}

/** The reports that unmarking takes away, also those that do not count yet. */
function reportsToDismiss(node: NodeView, config: Config, now: number): Report[] {
  const statuses = reportStatusesOf(node, { health: config.health, mutes: [], now }, shortestMaxAge(config));
  return statuses.filter(({ state }) => state !== 'dismissed').map(({ report }) => report);
}

function withoutMarks(node: NodeView, config: Config, now: number): NodeEdit | undefined {
  const keys = allMarkKeys(config).add(BAD_TAINT);
  const taints = node.taints.filter(({ key }) => !keys.has(key));
  const withoutRoll = ROLL_ANNOTATION in node.annotations ? rollAnnotation.write(node, undefined) : {};
  if (taints.length < node.taints.length) return { taints, annotations: { ...withoutRoll, [NOTE_ANNOTATION]: null } };
  // A report that is held, damped or muted has no taint yet, and would get one later.
  if (reportsToDismiss(node, config, now).length === 0) return undefined;
  const log = reportLogOf(node);
  return { annotations: { ...withoutRoll, ...reportsAnnotation.write(node, dismissAll(log, now)) } };
}

/** The reaper records a terminate call before it makes it, so the node that the edit is made on tells the truth. */
async function unmarkOne({ kube, config, clock }: Session, first: NodeView): Promise<Result> {
  let life = lifeOf(first, undefined, clock.now());
  const changed = await updateNode(kube, first, (node) => {
    life = lifeOf(node, undefined, clock.now());
    return isGoing(life) ? undefined : withoutMarks(node, config, clock.now());
  });
  if (isGoing(life)) return 'tooLate';
  if (!changed) return 'notMarked';
  if (rebootOf(life)) return 'rebooting';
  return mayBeGoing(life) ? 'perhapsTooLate' : 'unmarked';
}

function dismissalLines(dismissed: readonly Dismissed[]): string[] {
  const consequences: StringMap = {
    [ROLL_SOURCE]: 'Taken out of the roll',
    [MAX_AGE_SOURCE]: 'removal.maxAge is put off for a day',
  };
  const byWords = groupBy(
    dismissed,
    ({ source, reason }) => lookUp(consequences, source) ?? `Dismissed ${reason} from ${source}`,
  );
  return [...byWords].map(([words, reports]) => `${words}: ${nameSome(reports.map(({ node }) => node))}.`);
}

async function unmark(names: string[], options: CommonOptions & { selector?: string }): Promise<void> {
  assertOneSelection(names, options.selector);
  const session = await Session.open(options);
  const nodes = await selectNodes(session.kube, names, options.selector);
  const results = await pMap(nodes, (node) => unmarkOne(session, node), { concurrency: 8 });
  const those = (...wanted: Result[]): string[] =>
    nodes.filter((_, index) => wanted.some((result) => result === results[index])).map(({ name }) => name);
  const about = (result: Result, sentence: (listed: string) => string): string[] =>
    those(result).length > 0 ? [sentence(`${nameSome(those(result))} in ${session.where}`)] : [];

  const [unmarked, tooLate] = [those('unmarked', 'rebooting', 'perhapsTooLate'), those('tooLate')];
  const woken = unmarked.length > 0 && (await session.wakeReaper());
  const dismissed = nodes
    .filter(({ name }) => unmarked.includes(name))
    .flatMap((node) =>
      reportsToDismiss(node, session.config, session.clock.now())
        // Nobody can call off a Spot warning.
        .filter(({ signal }) => signal !== 'spot')
        .map(({ source, reason }) => ({ node: node.name, source, reason })),
    );
  session.conclude({ unmarked, tooLate, dismissed, woken }, [
    ...about('unmarked', (listed) => `Unmarked ${listed}. The reaper undoes what it did.`),
    ...dismissalLines(dismissed),
    ...about(
      'perhapsTooLate',
      (listed) =>
        `Too late, most likely, for ${listed}: the terminate call has gone out, with no answer yet. The mark is off in case it failed.`,
    ),
    ...about(
      'rebooting',
      (listed) => `Unmarked ${listed}, but the reboot has been asked for. The cordon comes off when that is over.`,
    ),
    ...about('tooLate', (listed) => `Too late for ${listed}: the terminate call has been made, and cannot be undone.`),
    ...about('notMarked', (listed) => `No mark or report was on ${listed}.`),
  ]);
  if (those('tooLate', 'perhapsTooLate').length > 0) process.exitCode = 1;
}

export function addUnmark(program: Command): void {
  live(
    defineCommand(
      program,
      'unmark [nodes...]',
      'cancel the removal of nodes, and dismiss their reports',
      'node-medic unmark ip-10-0-1-7.ec2.internal',
    ),
  )
    .option('-l, --selector <labels>', 'unmark every node with these labels')
    .option('-y, --yes', 'changes nothing: unmark never asks')
    .action((names: string[], _, command: Command) => unmark(names, command.optsWithGlobals()));
}
