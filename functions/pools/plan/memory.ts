// What the ledger keeps of a plan. A ConfigMap holds 1 MiB, so what can be learnt again gives way.
import { isEmpty, pickBy } from '../../../shared/basics/collections.js';
import type { GroupMemory, PoolsLedger, Template } from '../../../shared/state/pools.js';
import type { PoolDecision } from '../model/reasons.js';

export type Memory = Required<Pick<PoolsLedger, 'groups' | 'pools'>>;

/** The rest of the ConfigMap is kept for the `applied` lists, which cannot be learnt again. */
const TEMPLATE_BYTES = 300_000;
const STANDING_BYTES = 200_000;
const MOST_BACKOFFS = 1000;

const sizeOf = (value: unknown): number => JSON.stringify(value).length;

function trimmed(template: Template, bytes: number): Template | undefined {
  if (sizeOf(template) <= bytes) return template;
  let left = bytes - sizeOf({ ...template, labels: {}, trimmed: true });
  if (left < 0) return undefined;
  const fits = (key: string, value: string): boolean => {
    left -= sizeOf([key, value]);
    return left >= 0;
  };
  return { ...template, labels: pickBy(template.labels, fits), trimmed: true };
}

/** Holds come first, as they are what people look for. */
export function boundedStanding(standing: PoolDecision[]): PoolDecision[] {
  if (sizeOf(standing) <= STANDING_BYTES) return standing;
  let left = STANDING_BYTES;
  const fits = (decision: PoolDecision): boolean => {
    left -= sizeOf(decision);
    return left >= 0;
  };
  return standing.toSorted((a, b) => Number(a.action === 'none') - Number(b.action === 'none')).filter(fits);
}

export function bounded({ groups, pools }: Memory): Memory {
  const share = TEMPLATE_BYTES / Object.values(groups).filter(({ template }) => template).length;
  const fitted = (memory: GroupMemory): GroupMemory => ({
    ...memory,
    template: memory.template && trimmed(memory.template, share),
  });
  const remembering = Object.entries(pools).filter(
    ([, { setbacks, starting }]) => !isEmpty(setbacks) || starting.length > 0,
  );
  const most = MOST_BACKOFFS / remembering.length;
  return {
    groups: Object.fromEntries(Object.entries(groups).map(([id, memory]) => [id, fitted(memory)])),
    pools: Object.fromEntries(
      remembering.map(([name, memory]) => [
        name,
        { ...memory, setbacks: Object.fromEntries(Object.entries(memory.setbacks).slice(0, most)) },
      ]),
    ),
  };
}
