import type { Command } from 'commander';
import { type PoolDecision, PoolSweep, previewPools } from '../../functions/pools/api.js';
import { previewRemovals, ReaperRun } from '../../functions/reaper/api.js';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { nameSome } from '../../shared/basics/text.js';
import { type Clock, SECOND, systemClock } from '../../shared/basics/time.js';
import { hasPoolsFunction } from '../../shared/config/policy.js';
import { TIMEOUT_SECONDS } from '../../shared/names/functions.js';
import type { RunEnd } from '../../shared/run/run-loop.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { ledgerStore } from '../../shared/state/ledger.js';
import { ensureNamespace } from '../session/connect.js';
import { differingSettings } from '../session/differences.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { decisionLines, nodeLines, print, tell } from '../terminal/output.js';

/** Ctrl-C ends the run at its next pause, so that it gives back the lock. A second one ends it at once. */
function interruptible({ now }: Clock): Clock {
  const interrupt = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupt.abort(new Error('interrupted')));
  return {
    now,
    async sleep(ms, wake = interrupt.signal) {
      await systemClock.sleep(ms, AbortSignal.any([wake, interrupt.signal]));
      interrupt.signal.throwIfAborted();
    },
  };
}

/** Runs one function, or only previews it in a dry run and when the deployed one is at work. */
async function runOrPreview<Result>(
  runtime: Runtime,
  name: string,
  run: { run(): Promise<RunEnd>; decisions(): Result[] },
  preview: (runtime: Runtime, errors: unknown[]) => Promise<Result[]>,
  errors: unknown[],
): Promise<Result[]> {
  try {
    if (runtime.config.dryRun) return await preview(runtime, errors);
    const end = await run.run();
    if (end === 'unfinished') tell(`The work of the ${name} function ran out of time. Run sweep again to go on.`);
    if (end !== 'busy') return run.decisions();
    tell(`The deployed ${name} function is at work and has been woken. Below is what it should do.`);
    return await preview(runtime, errors);
  } catch (error) {
    errors.push(error);
    return run.decisions();
  }
}

/** Keys that shape the stack, and no decision of a sweep from here. */
const OF_THE_STACK = /^(installer|network|alarmTopicArn|notices|logRetention|webhook|removal\.watch)\b/;

/** What the deployment forbids, and a sweep would do only because the local configuration is silent about it. */
async function overruledByDefaults(session: Session): Promise<string | undefined> {
  const { kube, deployed, hasSettings } = session;
  const { input, config } = session.local;
  if (input.dryRun !== false && (deployed?.dryRun || (await ledgerStore(kube).read()).lastSweep?.dryRun))
    return 'the deployed reaper is a dry run, but this sweep would terminate machines. Set dryRun: false in your configuration';
  const cure = "Give the deployment's own file with --config";
  if (!deployed)
    return session.isDeployedUnknown && !hasSettings ? `the deployed configuration is unknown. ${cure}` : undefined;
  const keys = hasSettings ? [] : differingSettings(config, deployed).filter((key) => !OF_THE_STACK.test(key));
  if (keys.length > 0)
    return `with no file a sweep goes by the defaults, but the deployment sets ${nameSome(keys)}. ${cure}`;
  if (!deployed.removal.enabled && input.removal?.enabled === undefined)
    return 'the deployment has removal.enabled: false, but this sweep would terminate machines. Set that key in your configuration';
  const spared = deployed.pools.find(
    ({ name, dryRun, removal }) =>
      (dryRun || removal?.enabled === false) && !config.pools.some((pool) => pool.name === name),
  );
  return spared && `the deployment spares pool ${spared.name}, which your configuration lacks. ${cure}`;
}

async function sweep(options: CommonOptions & { dryRun?: boolean }): Promise<void> {
  const session = await Session.connect(options);
  // Whoever can write a ConfigMap must not be able to order removals with your credentials.
  const { config: given } = session.local;
  const config = {
    ...given,
    dryRun: given.dryRun || options.dryRun === true,
    removal: { ...given.removal, watch: false },
  };
  await session.readDeployed();
  const runtime = { ...session.runtime(config), clock: interruptible(session.clock) };
  const overruled = config.dryRun ? undefined : await overruledByDefaults(session);
  if (overruled) throw new InputError(`${overruled}, or pass --dry-run`);
  session.warnIfDiffers('A sweep from here never goes by the deployed one.');
  tell(config.dryRun ? `Dry run: nothing is changed in ${session.where}.` : `Sweeping ${session.where}.`);
  if (!config.dryRun) await ensureNamespace(runtime.kube);

  const errors: unknown[] = [];
  const deadline = (name: 'pools' | 'reaper'): number => session.clock.now() + TIMEOUT_SECONDS[name] * SECOND;
  let pools: PoolDecision[] = [];
  if (hasPoolsFunction(config))
    pools = await runOrPreview(
      runtime,
      'pools',
      new PoolSweep(runtime, deadline('pools'), false),
      previewPools,
      errors,
    );
  const nodes = await runOrPreview(
    runtime,
    'reaper',
    new ReaperRun(runtime, deadline('reaper')),
    previewRemovals,
    errors,
  );
  // After a failure, an empty result would read as "nothing is marked".
  if (errors.length === 0 || nodes.length + pools.length > 0) {
    print(options, { nodes, pools }, () => [
      ...decisionLines(pools.map(session.aim)),
      ...(errors.length > 0 ? decisionLines : nodeLines)(nodes.map(session.aim)),
    ]);
  }
  if (errors.length > 0) throw new Error([...new Set(errors.map(messageOf))].join('\n'));
}

export function addSweep(program: Command): void {
  live(
    defineCommand(
      program,
      'sweep',
      "do the deployed functions' work once, from this machine",
      'node-medic sweep --cluster prod --dry-run',
    ),
  )
    .option('--dry-run', 'only say what would be done')
    .action((_, command: Command) => sweep(command.optsWithGlobals()));
}
