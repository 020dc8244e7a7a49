import type { Command } from 'commander';
import { reportFilterOf, reportStatusesOf } from '../../functions/reaper/api.js';
import { InputError } from '../../shared/basics/errors.js';
import { count, nameSome, plain } from '../../shared/basics/text.js';
import { timestamp } from '../../shared/basics/time.js';
import { listNodes } from '../../shared/kube/api.js';
import { activeMutes, type Controls, controlsStore, fitsSource, type Mute } from '../../shared/state/controls.js';
import { ensureNamespace } from '../session/connect.js';
import { Session } from '../session/session.js';
import { showMute } from '../status/controls.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { parseTimeFlag } from '../terminal/time-flags.js';

const MOST_MUTES = 100;
const LONGEST_SOURCE = 300;
const NEVER_MUTED = ['aws.ec2/spot', 'aws.autoscaling'];

interface MuteOptions extends CommonOptions {
  for: number;
  reason?: string;
}

function withMute(controls: Controls, entry: Mute): Controls {
  const others = activeMutes(controls, entry.at).filter(({ source }) => source !== entry.source);
  if (others.length >= MOST_MUTES)
    throw new InputError(`${MOST_MUTES} sources are muted, which is the limit; mute several with a pattern`);
  return { ...controls, mutes: [...others, entry] };
}

/** Says what the mute has caught, so that a misspelt source does not pass for a silenced one. */
async function describeEffect({ kube, config }: Session, controls: Controls, { source, at }: Mute): Promise<string> {
  const filter = reportFilterOf(config, controls, at);
  const byNode = (await listNodes(kube)).items.map((node) => reportStatusesOf(node, filter));
  const caught = byNode.filter((statuses) =>
    statuses.some(({ state, report }) => state === 'muted' && fitsSource(source, report.source)),
  );
  if (caught.length > 0)
    return `Its reports on ${count(caught.length, 'node')} do not count meanwhile, so removals that rest on them are cancelled. Those that have been neither withdrawn nor dismissed by then count again.`;
  const sources = new Set(byNode.flat().flatMap(({ state, report }) => (state === 'standing' ? report.source : [])));
  return `No node has a report from it now.${sources.size > 0 ? ` Reports stand from ${nameSome([...sources])}.` : ''}`;
}

async function mute(given: string, options: MuteOptions): Promise<void> {
  const source = given.trim();
  if (!source || source !== plain(source, LONGEST_SOURCE))
    throw new InputError(
      `a source is one line of 1 to ${LONGEST_SOURCE} characters; status shows each report's source`,
    );
  if (NEVER_MUTED.includes(source))
    throw new InputError(
      `${source} cannot be muted, because those machines go whatever we do; pause stops their drains`,
    );
  const session = await Session.open(options);
  const at = session.clock.now();
  const entry = { source, at, until: at + options.for, reason: options.reason && plain(options.reason, 200) };
  await ensureNamespace(session.kube);
  const controls = await controlsStore(session.kube).update((current) => withMute(current, entry));
  const woken = await session.wakeReaper();
  const seemsToHideSpot = NEVER_MUTED.some((each) => fitsSource(source, each));
  session.conclude({ mutes: controls.mutes.map(showMute), woken }, [
    `Muted ${source} in ${session.where} until ${timestamp(entry.until)}.`,
    await describeEffect(session, controls, entry),
    ...(seemsToHideSpot ? ['Spot warnings and scale-in are never muted.'] : []),
    adviseMedic('', 'To end it sooner', 'unmute', source),
  ]);
}

async function unmute(given: string, options: CommonOptions): Promise<void> {
  const source = given.trim();
  const session = await Session.open(options);
  const now = session.clock.now();
  const store = controlsStore(session.kube);
  const unmuted = activeMutes(await store.read(), now).some((each) => each.source === source);
  const { mutes } = await store.update((current) => ({
    ...current,
    mutes: activeMutes(current, now).filter((each) => each.source !== source),
  }));
  const woken = unmuted && (await session.wakeReaper());
  session.conclude({ unmuted, mutes: mutes.map(showMute), woken }, [
    unmuted ? `Unmuted ${source} in ${session.where}.` : `There was no mute of ${source} in ${session.where}.`,
    ...mutes.map((each) => `Still muted: ${each.source}, until ${showMute(each).until}.`),
  ]);
}

export function addMute(program: Command): void {
  live(
    defineCommand(
      program,
      'mute <source>',
      "do not count one source's reports for a while",
      'node-medic mute acme.storage-check --for 2h',
      "node-medic mute 'prometheus/NodeFilesystem*' --for 30m",
    ),
  )
    .requiredOption('--for <time>', 'how long, such as 2h', parseTimeFlag)
    .option('--reason <text>', 'a note that status shows')
    .action((source: string, _, command: Command) => mute(source, command.optsWithGlobals()));
}

export function addUnmute(program: Command): void {
  live(defineCommand(program, 'unmute <source>', 'end a mute early', 'node-medic unmute acme.storage-check')).action(
    (source: string, _, command: Command) => unmute(source, command.optsWithGlobals()),
  );
}
