import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';

interface Guard {
  file: string;
  /** The expression that the guard rests on, and what takes its place. */
  edit: [expression: string, replacement: string];
  /** The features with which histories show it soonest. */
  needs?: string[];
  breaks: RegExp;
}

const REAPER = 'functions/reaper';
const POOLS = 'functions/pools';

/** Guards of the product that the simulation must miss when they are taken out. */
export const GUARDS: Record<string, Guard> = {
  'the quiet period': {
    file: `${REAPER}/plan/advance.ts`,
    edit: ['Math.max(quietUntil(facts, record), deregisteredAt)', '0'],
    breaks: /could still be bound|under the running pod/,
  },
  'the conditional write to a node': {
    file: 'shared/kube/api.ts',
    edit: ['node.resourceVersion', 'undefined'],
    breaks: /no mark|unmarked or waits|without force|nobody reported/,
  },
  'the patience with an image pull': {
    file: `${REAPER}/pods/eviction-order.ts`,
    edit: ['now - (pod.boundAt ?? now) >= patience', 'true'],
    breaks: /under the running pod/,
  },
  'the record of a decrement': {
    file: `${REAPER}/remedies/replace.ts`,
    edit: ['wasAskedToTerminate(state) && !next.idle', 'false'],
    needs: ['shrink'],
    breaks: /capacity dropped 2 times/,
  },
  'the balance of zones': {
    file: 'shared/machines/projection.ts',
    edit: ['unbalancesZones(projected, change.machine, growth)', 'false'],
    needs: ['shrink', 'severalZones'],
    breaks: /AWS ended/,
  },
  'the wait for a replacement': {
    file: `${REAPER}/slots/replacements.ts`,
    edit: ['lacking(groupState) - shortfall', '0'],
    breaks: /removals at once/,
  },
  'the rule that only a stuck drain is passed': {
    file: `${REAPER}/slots/overtaking.ts`,
    edit: ["['budget', 'person']", "['budget', 'person', 'exits']"],
    needs: ['slowExits'],
    breaks: /removals at once/,
  },
  'the count of a returning pod': {
    file: `${REAPER}/pods/eviction-order.ts`,
    edit: ['known.second.includes(pod.uid)', 'true'],
    needs: ['comebacks'],
    breaks: /evicted 3 times/,
  },
  'the path that needs no lock': {
    file: `${REAPER}/run/run.ts`,
    edit: ['wake?.nodes ?? []', '[]'],
    needs: ['spot', 'outages'],
    breaks: /not evicted in time/,
  },
  "the respect for another run's lease": {
    file: 'shared/state/lock.ts',
    edit: ['!isLocked(current, now)', 'true'],
    needs: ['slowNetwork'],
    breaks: /outlived its lease/,
  },
  'the quiet period between two claims': {
    file: `${POOLS}/assign/handover.ts`,
    edit: ['now >= quietUntil(live.target)', 'true'],
    needs: ['pool'],
    breaks: /two exclusive workloads/,
  },
  "a namespace's cap": {
    file: `${POOLS}/allocate/allocate.ts`,
    edit: ['pool.claims?.maxPerNamespace', 'undefined'],
    needs: ['claims'],
    breaks: /passed a cap/,
  },
  'the doubt about a pod that cannot run': {
    file: `${POOLS}/demand/backoff.ts`,
    edit: ['now - besideSince < SCHEDULER_WAIT', 'true'],
    needs: ['pool'],
    breaks: /outlived its idle timeout/,
  },
  'the record of a reboot': {
    file: `${REAPER}/apply/steps.ts`,
    edit: ['after.reboot(plan.next, { askedAt: runtime.clock.now(), bootId, accelerators })', 'plan.next'],
    needs: ['reboot'],
    breaks: /rebooted twice/,
  },
  'the time of a quarantine': {
    file: `${REAPER}/remedies/quarantine.ts`,
    edit: ['now >= keptUntil(state, now)', 'true'],
    needs: ['quarantine'],
    breaks: /asks to reboot or keep it/,
  },
  'the shield against Karpenter': {
    file: `${REAPER}/plan/finishing.ts`,
    edit: ['provider.shieldsFor(state.node)', '[]'],
    needs: ['karpenter'],
    breaks: /Karpenter consolidated/,
  },
  'the removal of that shield': {
    file: 'shared/lifecycle/edit.ts',
    edit: ['before?.shields ?? []', '[]'],
    needs: ['karpenter'],
    breaks: /do-not-disrupt is left/,
  },
  'the windows': {
    file: `${REAPER}/guards/windows.ts`,
    edit: ['closureFor(state.policy, now)', 'undefined'],
    needs: ['windows'],
    breaks: /outside a window/,
  },
  'the history record before a call': {
    file: `${REAPER}/history/verdicts.ts`,
    edit: ["verdict === 'unknown'", 'false'],
    breaks: /has 0 history records/,
  },
};

/** The source, with a switch around each of its guards. */
function withSwitches(path: string) {
  let contents = readFileSync(path, 'utf8');
  for (const [name, { file, edit }] of Object.entries(GUARDS)) {
    const [expression, replacement] = edit;
    if (path !== resolve(file)) continue;
    if (!contents.includes(expression)) throw new Error(`${file} no longer has "${expression}"`);
    const isOut = `globalThis.removedGuard === ${JSON.stringify(name)}`;
    contents = contents.replaceAll(expression, `(${isOut} ? ${replacement} : ${expression})`);
  }
  return { contents, loader: 'ts' as const };
}

/** Bundles the simulation with the product, which makes it much faster. Gives the bundle's path. */
export async function bundleSimulation({ switchable = false } = {}) {
  const outfile = resolve('.cache/simulation', switchable ? 'switchable.mjs' : 'whole.mjs');
  const setup = (plugin) => plugin.onLoad({ filter: /\.ts$/ }, ({ path }) => withSwitches(path));
  await build({
    entryPoints: ['test/simulation/history.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    plugins: switchable ? [{ name: 'switch-guards', setup }] : [],
  });
  return outfile;
}

/** Plays histories without one guard until one fails. `simulation` is the switchable bundle. */
export async function firstFailureWithout(guard: string, simulation) {
  Object.assign(globalThis, { removedGuard: guard });
  try {
    return (await simulation.playHistories(1, 3000, GUARDS[guard].needs ?? [])).failure;
  } finally {
    Object.assign(globalThis, { removedGuard: undefined });
  }
}
