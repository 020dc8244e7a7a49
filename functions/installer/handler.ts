import type { CloudFormationCustomResourceEvent, Context, EventBridgeEvent } from 'aws-lambda';
import { answerCloudFormation } from '../../shared/aws/custom-resource.js';
import { isNotFound } from '../../shared/aws/refusal.js';
import { messageOf } from '../../shared/basics/errors.js';
import { plain } from '../../shared/basics/text.js';
import { SECOND } from '../../shared/basics/time.js';
import { hookUndos, runUndos, uninstall } from '../../shared/install/uninstall.js';
import { medicCommand } from '../../shared/names/commands.js';
import { WAKE } from '../../shared/names/events.js';
import { type InstallerRuntime, install } from './apply.js';

/** The physical id after a failed Create. The Delete that follows must succeed, or the rollback would fail too. */
const NOT_INSTALLED = 'not-installed';
/** CloudFormation waits an hour for a function that dies without answering. */
const ANSWER_MARGIN = 15 * SECOND;

const isClusterGone = (error: unknown): boolean =>
  error instanceof Error && (isNotFound(error) || isClusterGone(error.cause));

async function remove(runtime: InstallerRuntime, physicalId: string): Promise<void> {
  const { log, config, autoScaling } = runtime;
  // The resource was replaced for another cluster, and this function now has only that one's access.
  if (physicalId !== config.cluster && physicalId !== NOT_INSTALLED)
    return log.warn('Run node-medic uninstall in the old cluster', { old: physicalId });
  try {
    log.info('Uninstalled', { undone: (await uninstall(runtime, false)).map(({ message }) => message) });
  } catch (error) {
    // A dry run's role may not change groups, and that must not make its stack undeletable.
    if (config.dryRun) return log.warn('Run node-medic uninstall to release the rest', { error: messageOf(error) });
    if (!isClusterGone(error) && physicalId !== NOT_INSTALLED) throw error;
    log.warn('Nothing was released in the cluster', { error: messageOf(error) });
    if (isClusterGone(error)) await runUndos(await hookUndos(runtime, await autoScaling.clusterGroups()));
  }
}

/** The API server quotes a webhook's URL when it refuses one. */
const withoutSecret = (failure: string): string => plain(failure.replace(/(https:\/\/[^/\s]+\/)[^\s"]+/g, '$1…'), 900);

async function serveCloudFormation(
  runtime: InstallerRuntime,
  event: CloudFormationCustomResourceEvent,
  context: Context,
): Promise<void> {
  const knownId = event.RequestType === 'Create' ? NOT_INSTALLED : event.PhysicalResourceId;
  const work = event.RequestType === 'Delete' ? remove(runtime, knownId) : install(runtime);
  const timeout = AbortSignal.timeout(Math.max(0, context.getRemainingTimeInMillis() - ANSWER_MARGIN));
  const timedOut = new Promise<string>((resolve) =>
    timeout.addEventListener('abort', () => resolve('the installer ran out of time')),
  );
  const failure = await Promise.race([work.then(() => undefined, messageOf), timedOut]);
  const Reason = failure && `${withoutSecret(failure)}. Next: ${medicCommand(runtime.config, 'doctor')}`;
  if (Reason) runtime.log.error('The installer failed', { error: Reason });
  const PhysicalResourceId = Reason || event.RequestType === 'Delete' ? knownId : runtime.config.cluster;
  await answerCloudFormation(event, { Reason, PhysicalResourceId });
}

async function reinstall(runtime: InstallerRuntime): Promise<void> {
  try {
    await install(runtime);
    runtime.log.info('Reinstalled');
  } catch (error) {
    throw new Error(withoutSecret(messageOf(error)));
  }
}

type InstallerEvent = CloudFormationCustomResourceEvent | Partial<EventBridgeEvent<string, unknown>>;

/**
 * The event only says whether to install or to remove. What is applied comes from the bundle and the configuration.
 * Any other event just keeps the function active.
 */
export function installerHandler(
  runtime: InstallerRuntime,
): (event: InstallerEvent, context: Context) => Promise<void> {
  return async (event, context) => {
    if ('RequestType' in event) await serveCloudFormation(runtime, event, context);
    else if (event['detail-type'] === WAKE) await reinstall(runtime);
  };
}
