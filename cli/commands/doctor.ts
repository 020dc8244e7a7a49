import type { Command } from 'commander';
import { messageOf } from '../../shared/basics/errors.js';
import { count } from '../../shared/basics/text.js';
import { type CommonOptions, configOf, defineCommand, live } from '../command.js';
import { connectAll } from '../connect.js';
import { error, type Problem } from '../doctor/check.js';
import { gatherFacts } from '../doctor/facts.js';
import { GROUP_CHECKS } from '../doctor/groups.js';
import { INSTALLATION_CHECKS } from '../doctor/installation.js';
import { NEIGHBOUR_CHECKS } from '../doctor/neighbours.js';
import { paint, print, wrap } from '../output.js';

const CHECKS = [...INSTALLATION_CHECKS, ...GROUP_CHECKS, ...NEIGHBOUR_CHECKS];

type Finding = Problem & { check: string };

const findingLines = ({ check, level, message, fix }: Finding): string[] => [
  `${paint(level === 'error' ? 'red' : 'yellow', level)}  ${paint('bold', check)}`,
  ...wrap(message, '    '),
  ...wrap(`Fix: ${fix}`, '    '),
];

async function doctor(options: CommonOptions): Promise<void> {
  const facts = gatherFacts(await connectAll(options, await configOf(options)));
  const findings: Finding[] = [];
  const passed: string[] = [];
  const notRun: string[] = [];
  for (const { name, run } of CHECKS) {
    try {
      const problems = await run(facts);
      findings.push(...problems.map((problem) => ({ check: name, ...problem })));
      if (problems.length === 0) passed.push(name);
    } catch (cause) {
      notRun.push(name);
      // One cause, such as missing credentials, is told once and not for each check that it stops.
      const isTold =
        findings.some(({ message }) => message.includes(messageOf(cause))) ||
        ((await facts.unreachable) && /^Kubernetes /.test(messageOf(cause)));
      if (!isTold)
        findings.push({
          check: name,
          ...error(
            `Could not check: ${messageOf(cause)}`,
            'Check the cluster name, AWS_REGION, your credentials and their read access.',
          ),
        });
    }
  }
  const skipped = notRun.length > 0 ? wrap(`Not checked: ${notRun.join(', ')}.`) : [];
  print(options, { findings, passed, notRun }, () => [
    ...findings.flatMap(findingLines),
    ...skipped,
    `${passed.length} of ${count(CHECKS.length, 'check')} passed.`,
  ]);
  if (findings.some(({ level }) => level === 'error')) process.exitCode = 1;
}

export function addDoctor(program: Command): void {
  live(
    defineCommand(
      program,
      'doctor',
      'check the cluster, before or after deploying',
      'node-medic doctor --cluster prod',
    ),
  ).action((_, command: Command) => doctor(command.optsWithGlobals()));
}
