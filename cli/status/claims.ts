import { count } from '../../shared/basics/text.js';
import { listClaims } from '../../shared/claims/claim.js';
import { hasClaims } from '../../shared/config/policy.js';
import type { Session } from '../session/session.js';
import { painted, wrap } from '../terminal/output.js';
import type { ClaimRow } from './shape.js';

export async function readClaims({ kube, config }: Session): Promise<ClaimRow[]> {
  const claims = hasClaims(config) ? await listClaims(kube) : [];
  return (claims ?? []).map(({ namespace, name, spec, status }) => {
    const { state = 'Pending', nodes = 0, reason, message = 'No sweep has seen it yet.' } = status ?? {};
    return { namespace, name, pool: spec?.pool, state, nodes, reason, message };
  });
}

export function claimLines(claims: readonly ClaimRow[]): string[] {
  const lines = claims.flatMap(({ namespace, name, pool, state, nodes, reason, message }) => {
    const heading = `${namespace}/${name} (pool ${pool}): ${state}, ${count(nodes, 'node')}.`;
    const isWell = state === 'Ready' || state === 'Idle';
    const wrapped = wrap(`${heading} ${reason ? `${reason}. ` : ''}${message}`, '  ');
    return isWell ? wrapped : painted('yellow', wrapped);
  });
  return lines.length > 0 ? ['', 'Claims:', ...lines] : [];
}
