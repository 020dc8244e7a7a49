import { nameSome } from '../../shared/basics/text.js';
import { applyManifest } from '../../shared/install/apply-manifest.js';
import { unlessStatus } from '../../shared/kube/errors.js';
import type { Advice } from '../../shared/names/commands.js';
import { type Installed, isWebhook, nameOf, readInstalled, wantedObjects } from '../cluster/drift.js';
import type { Session } from '../session/session.js';
import { tell } from '../terminal/output.js';
import { adviseMedic } from '../terminal/suggestions.js';

export const APPLY_MANIFESTS = 'Apply the output of node-medic manifests again, in the way that you first did.';

/** The installer knows the deployed configuration and the webhook's secret, whatever the cluster has lost. */
async function askInstaller(session: Session, missing: string, hasInstaller: boolean): Promise<Advice> {
  if (!hasInstaller) throw new Error(`cannot restore ${missing} from here. ${APPLY_MANIFESTS}`);
  if (!(await session.wake('installer')))
    throw new Error(`only the installer can restore ${missing}, and it was not woken. Pass --cluster, with AWS access`);
  return adviseMedic(`Asked the installer to restore ${missing}.`, 'In a minute, check with', 'doctor');
}

/** Puts back our objects that were deleted or changed. Gives a sentence for each thing done. */
export async function repairObjects(session: Session): Promise<(string | Advice)[]> {
  const { kube, deployed, local, hasSettings } = session;
  const config = deployed ?? local.config;
  const installed = await unlessStatus(readInstalled(kube, wantedObjects(config)), 403);
  if (!installed) tell('warning: the roles and the webhook were not checked, because you may not read them.');
  const broken = (installed ?? []).filter(({ state }) => state !== 'sound');
  if (broken.length === 0) return [];

  // The defaults could grant more than the deployment did, or take away what it needs.
  const knowsConfig = deployed !== undefined || (hasSettings && !config.installer);
  // An object may look changed only because this program and the deployment are of different releases.
  const canApply = ({ wanted, state }: Installed): boolean =>
    knowsConfig && !isWebhook(wanted) && (state === 'missing' || !config.installer);
  const changes: (string | Advice)[] = [];
  for (const { wanted: body } of broken.filter(canApply)) {
    await applyManifest(kube, body);
    changes.push(`Restored ${nameOf(body)}.`);
  }
  const rest = broken.filter((each) => !canApply(each)).map(({ wanted }) => nameOf(wanted));
  if (rest.length > 0) changes.push(await askInstaller(session, nameSome(rest), config.installer));
  return changes;
}
