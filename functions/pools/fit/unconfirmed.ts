// The calls that a Describe of a pool's group may not show yet: the reaper's, and our own last resize.
import { isEmpty } from '../../../shared/basics/collections.js';
import { lifeOf } from '../../../shared/lifecycle/life.js';
import { unconfirmedCalls } from '../../../shared/lifecycle/unconfirmed.js';
import { isRecent } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { type ProjectedGroup, project, type UnconfirmedCall, withCall } from '../../../shared/machines/projection.js';
import type { GroupMemory } from '../../../shared/state/pools.js';
import type { GroupView } from '../model/snapshot.js';

/** The group after those calls, and its memory without the calls that are now confirmed. */
export function projectGroup(group: GroupView, known: GroupMemory, now: number): [ProjectedGroup, GroupMemory] {
  const lives = group.nodes.map((node) => lifeOf(node, group, now));
  const calls: UnconfirmedCall[] = lives.flatMap((life) => unconfirmedCalls(life, now));
  // The reaper clears a node's record once it has called ExitStandby. A machine that stays is in someone else's Standby.
  const unmarkedInStandby: Record<string, number> = {};
  for (const { machine, phase } of lives) {
    if (!machine || !isStandby(machine)) continue;
    if (phase === 'unmarked') unmarkedInStandby[machine.id] = known.unmarkedInStandby?.[machine.id] ?? now;
    if (phase === 'releasing' || isRecent(unmarkedInStandby[machine.id], now))
      calls.push({ kind: 'exitStandby', machine, inDoubt: true });
  }
  const projected = project(group, calls);
  const asked =
    isRecent(known.asked?.at, now) && (known.asked?.desired ?? 0) > projected.desired ? known.asked : undefined;
  return [
    asked ? withCall(projected, { kind: 'setDesired', to: asked.desired }) : projected,
    { ...known, asked, unmarkedInStandby: isEmpty(unmarkedInStandby) ? undefined : unmarkedInStandby },
  ];
}
