import { timestamp } from '../../../shared/basics/time.js';
import { protectedBy } from '../../../shared/kube/node.js';
import { isInOurStandby } from '../../../shared/lifecycle/life.js';
import type { Advice } from '../../../shared/names/commands.js';
import { advise, suggest, suggestMedic } from '../../../shared/names/commands.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import { endOfPause } from '../../../shared/state/controls.js';
import { pauseOf } from '../../../shared/state/ledger.js';
import type { NodeFacts } from '../model/context.js';
import { foreignMarks } from '../model/node-state.js';
import { describeReports } from '../signals/report-status.js';

export function removalDisabled({ state: { group, policy, pool } }: NodeFacts): string | undefined {
  if (policy.enabled) return undefined;
  return `Removal is off for group ${group.name}; set removal.enabled: true${pool ? ` in pool ${pool.name}` : ''}.`;
}

export function markedFalse({ state, config }: NodeFacts): Advice | undefined {
  const marks = foreignMarks(state);
  if (marks.length === 0 || !marks.every(({ key, value }) => key === BAD_TAINT && value?.toLowerCase() === 'false'))
    return undefined;
  const unmark = suggestMedic(config, 'Give it another value, or take it off', 'unmark', state.node.name);
  return advise('Its mark has the value false, so it may not be meant as one.', unmark);
}

export function nodeProtected({ state: { node, reports } }: NodeFacts): Advice | undefined {
  const protection = protectedBy(node);
  if (!protection) return undefined;
  const reported = reports.length > 0 ? `Reported: ${describeReports(reports)}. ` : '';
  const unprotect = suggest('To let it go', 'kubectl', 'annotate', 'node', node.name, `${protection}-`);
  return advise(`${reported}The annotation ${protection} protects it.`, unprotect);
}

export function paused({ state: { group }, ledger, controls, config }: NodeFacts): Advice | undefined {
  const pause = pauseOf(ledger, group);
  if (!pause) return undefined;
  const why = pause.reason ? ` (${pause.reason})` : '';
  const end = endOfPause(controls, pause);
  const message = `Removals are paused${why}${end ? ` until ${timestamp(end)}` : ''}.`;
  return advise(message, suggestMedic(config, 'To go on', 'resume', pause.group ?? '--keep-groups'));
}

export function notInService({ state }: NodeFacts): string | undefined {
  const { machine, awaitsDrain } = state;
  if (machine.state === 'serving' || isInOurStandby(state) || awaitsDrain) return undefined;
  return `The instance is in state ${machine.stateName}, which is not our doing; it is handled once it is InService.`;
}
