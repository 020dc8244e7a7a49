import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import type { Command } from 'commander';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { InputError } from '../../shared/basics/errors.js';
import { byText, count } from '../../shared/basics/text.js';
import { assertClusterName, DEFAULT_FILES } from '../../shared/config/load.js';
import { listNodes, podsPath } from '../../shared/kube/api.js';
import { viewPod } from '../../shared/kube/pod.js';
import { workloadName } from '../../shared/kube/workload.js';
import { advise, suggest } from '../../shared/names/commands.js';
import { firstConfig } from '../init/first-config.js';
import { readReadyRules } from '../init/ready-rules.js';
import { connect } from '../session/connect.js';
import type { CommonOptions } from '../terminal/command.js';
import { defineCommand, live } from '../terminal/command.js';
import { print, wrap } from '../terminal/output.js';
import { aimed } from '../terminal/suggestions.js';

/** The workload that `moveServices` would take the pod from, if any. */
function movedWorkloadOf(raw: Pod): string | undefined {
  const { service, deployment, protection, finished } = viewPod(raw);
  if (!service || protection || finished) return undefined;
  return workloadName(deployment ? { ...service, kind: 'Deployment', name: deployment } : service);
}

async function init(options: CommonOptions & { out?: string }): Promise<void> {
  const { cluster, out } = options;
  if (!cluster) throw new InputError('init needs the name of the EKS cluster: pass --cluster');
  assertClusterName(cluster);
  // A new node-medic.yaml would also hide a node-medic.yml.
  const existing = (out ? [out] : DEFAULT_FILES).find((name) => existsSync(name));
  if (existing)
    throw new InputError(`${existing} already exists, and init overwrites nothing; name another file with --out`);

  const { kube } = await connect(options);
  const [{ items: nodes }, pods, ready] = await Promise.all([
    listNodes(kube),
    kube.list(podsPath(), {}, movedWorkloadOf),
    readReadyRules(),
  ]);
  const workloads = [...new Set(pods.items.filter((name) => name !== undefined))].sort(byText);
  const file = out ?? 'node-medic.yaml';
  await writeFile(file, firstConfig({ cluster, nodes, workloads }, ready), { flag: 'wx' });

  const text = `Wrote ${file} for the ${count(nodes.length, 'node')} of cluster ${cluster}. It is a dry run. Nothing in the cluster has changed.`;
  const preview = suggest(
    'To see what it would do now',
    'node-medic',
    'sweep',
    '--dry-run',
    ...(out ? ['--config', out] : []),
  );
  print(options, { file, workloads }, () => wrap(aimed(advise(text, preview), options)));
}

export function addInit(program: Command): void {
  live(
    defineCommand(
      program,
      'init',
      'look at a cluster, and write a first configuration for it',
      'node-medic init --cluster prod',
    ),
  )
    .option('--out <file>', 'the file to write (default: node-medic.yaml)')
    .action((_, command: Command) => init(command.optsWithGlobals()));
}
