import type { Advice } from '../../../shared/names/commands.js';
import { advise, suggestMedic } from '../../../shared/names/commands.js';
import type { Remedy } from '../../../shared/names/remedies.js';
import type { NodeFacts } from '../model/context.js';
import type { Asked } from '../model/node-plan.js';
import { askedMode, wishedRemedy } from '../signals/asked.js';
import { QUARANTINE } from './quarantine.js';
import { REBOOT } from './reboot.js';
import type { RemedyPlanner } from './remedy.js';
import { offerReplace } from './remedy.js';
import { REPLACE } from './replace.js';

export const REMEDY_PLANNERS: Record<Remedy, RemedyPlanner> = {
  replace: REPLACE,
  reboot: REBOOT,
  quarantine: QUARANTINE,
};

export function askedOf(facts: NodeFacts): Asked {
  const { state, config, now } = facts;
  const wished = wishedRemedy(state);
  const replacedBecause = REMEDY_PLANNERS[wished].whyReplacedInstead?.(facts);
  return {
    mode: askedMode(state, config.health, now),
    remedy: replacedBecause ? 'replace' : wished,
    replacedBecause,
  };
}

export function remedyNotAllowed(facts: NodeFacts): Advice | undefined {
  const { node, group } = facts.state;
  const { mode, remedy } = askedOf(facts);
  const refusal = REMEDY_PLANNERS[remedy].refusal?.(facts);
  if (refusal) return advise(refusal, offerReplace(facts, 'To replace it instead'));
  if (mode !== 'surge' || group.provider.hasStandby) return undefined;
  const drain = suggestMedic(facts.config, 'To evict now', 'mark', node.name, '--mode', 'drain');
  return advise(`${group.provider.name} has no Standby, so no replacement can come first.`, drain);
}
