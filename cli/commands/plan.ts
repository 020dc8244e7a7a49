import type { Command } from 'commander';
import * as z from 'zod/mini';
import { decisionsOf, offlineSnapshot, type Plan, planRemovals, type Snapshot } from '../../functions/reaper/api.js';
import { InputError } from '../../shared/basics/errors.js';
import { nameSome } from '../../shared/basics/text.js';
import { movesServices } from '../../shared/config/policy.js';
import type { Config } from '../../shared/config/schema.js';
import { workloadName } from '../../shared/kube/workload.js';
import { viewWorkloads } from '../cluster/workloads.js';
import { readDump } from '../offline/dump.js';
import { withStuckPodsFound } from '../offline/stuck-pods.js';
import { type CommonOptions, configOf, defineCommand } from '../terminal/command.js';
import { nodeLines, print, tell } from '../terminal/output.js';

function parseTime(text: string): number {
  const isValid = [z.iso.datetime({ offset: true }), z.iso.date()].some((format) => format.safeParse(text).success);
  if (!isValid) throw new InputError(`--at ${text}: must be a time with its zone, such as 2026-01-31T12:00:00Z`);
  return Date.parse(text);
}

/** A workload that the dump lacks may well exist, so it is unknown rather than deleted. */
function planFromDump(snapshot: Snapshot, config: Config): Plan {
  const planned = planRemovals(snapshot, config);
  const missing = planned.unreadWorkloads.map(workloadName);
  if (missing.length === 0) return planned;
  tell(
    `warning: the dump lacks the workload of ${nameSome(missing)}. Make it with: kubectl get nodes,pods,deployments,replicasets,statefulsets -A -o json`,
  );
  const unknown = missing.map((name) => [name, 'the dump lacks it or its Deployment'] as const);
  return planRemovals({ ...snapshot, workloads: new Map([...snapshot.workloads, ...unknown]) }, config);
}

async function plan(options: CommonOptions & { from: string; at?: string }): Promise<void> {
  const config = await configOf(options);
  const now = options.at === undefined ? Date.now() : parseTime(options.at);
  const dump = await readDump(options.from, movesServices(config));
  const { nodes, pods, workloads = [] } = withStuckPodsFound(dump, config, now);
  if (nodes.length === 0) tell('warning: the dump holds no nodes. Make it with: kubectl get nodes,pods -A -o json');
  else if (pods.length === 0)
    tell('warning: the dump holds no pods, so every node looks empty. Make it with: kubectl get nodes,pods -A -o json');
  const planned = planFromDump(offlineSnapshot(nodes, pods, config, now, viewWorkloads(workloads, pods)), config);
  const remedies = new Map(planned.nodes.map(({ state, next }) => [state.node.name, next.remedy]));
  const decisions = decisionsOf(planned).map((decision) => {
    const remedy = remedies.get(decision.name);
    return { ...decision, remedy: remedy === 'replace' ? undefined : remedy };
  });
  print(options, { nodes: decisions }, () => nodeLines(decisions));
}

export function addPlan(program: Command): void {
  defineCommand(
    program,
    'plan',
    'say what would happen to the nodes in a kubectl dump',
    'kubectl get nodes,pods,events,pvc -A -o json | node-medic plan --from -',
  )
    .requiredOption('--from <file>', "kubectl's output, JSON or YAML; - is stdin")
    .option('--at <time>', 'plan for this time instead of now')
    .action((_, command: Command) => plan(command.optsWithGlobals()));
}
