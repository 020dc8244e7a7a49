// The size to ask of each group. It is never below what the group has: Auto Scaling would pick the victims.
import type { Pool } from '../../../shared/config/schema.js';
import { hasTaint } from '../../../shared/kube/node.js';
import { DESCRIBE_LAG, machineOf } from '../../../shared/machines/group.js';
import { isStandby } from '../../../shared/machines/machine.js';
import { BAD_TAINT } from '../../../shared/names/keys.js';
import type { Resize } from './parts.js';
import type { Finding } from './reasons.js';
import { poolSize, type Stock } from './stock.js';
import type { Supply } from './supply.js';

/**
 * A Describe can understate a group's true size in two ways: by our own last call, and by one for each cancelled
 * surge whose instance has left Standby.
 */
function safeSize({ group, shaped }: Stock, needed: number, now: number): number | undefined {
  const { asked } = shaped.memory;
  if (needed <= group.desired) return undefined;
  const unseen = asked && asked.desired > group.desired && now - asked.at < DESCRIBE_LAG ? asked.desired : 0;
  const inStandby = group.nodes.filter((node) => isStandby(machineOf(group, node)));
  if (unseen > 0 && inStandby.length > 0) return undefined;
  const cancelled = inStandby.filter((node) => !hasTaint(node, BAD_TAINT)).length;
  return Math.min(Math.max(needed, unseen, group.desired + cancelled), group.max);
}

function growth(stock: Stock, launches: number, now: number): Resize | undefined {
  const { name, desired: before } = stock.group;
  const desired = safeSize(stock, before + launches, now);
  if (desired === undefined) return undefined;
  return { desired, finding: { reason: 'ScaledUp', message: `Group ${name} grows from ${before} to ${desired}.` } };
}

/** Launches that nobody waits for would pass the pool's maximum if they came after all. An empty group has no victim. */
function withdrawal({ group }: Stock): Resize | undefined {
  const { name, launchFailure, machines, desired, min } = group;
  if (!launchFailure || machines.size > 0 || desired <= min) return undefined;
  const message = `Group ${name} goes back from ${desired} to ${min}: it could not launch, and no pod waits for it.`;
  return { desired: min, finding: { reason: 'LaunchWithdrawn', message } };
}

export interface Sizing {
  resize?: Resize;
  finding?: Finding;
}

/** `isAwaited` says whether a workload is held up by failing launches. */
export function planSizes(
  pool: Pool,
  stocks: readonly Stock[],
  supply: Supply,
  isAwaited: boolean,
  now: number,
): Map<Stock, Sizing> {
  const planned = poolSize(stocks) + stocks.reduce((sum, stock) => sum + supply.launchesIn(stock), 0);
  let belowMin = Math.max(0, (pool.onDemand?.min ?? 0) - planned);
  const growths = stocks.map((stock) => {
    const launches = supply.launchesIn(stock);
    const extra = stock.closed ? 0 : Math.min(belowMin, stock.group.max - stock.group.desired - launches);
    belowMin -= extra;
    return growth(stock, launches + extra, now);
  });

  const sizing = (stock: Stock, resize: Resize | undefined): Sizing => {
    const { closed, trouble, group } = stock;
    if (!pool.onDemand || !trouble) return { resize, finding: pool.onDemand && closed };
    if (isAwaited || belowMin > 0) return { finding: closed };
    const message = `Group ${group.name} cannot launch, so the next group is used: ${trouble}`;
    return { resize: withdrawal(stock), finding: stocks.length > 1 ? { reason: 'FallingBack', message } : undefined };
  };
  return new Map(stocks.map((stock, index) => [stock, sizing(stock, growths[index])]));
}
