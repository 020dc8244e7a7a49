import type { Command } from 'commander';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { count } from '../../shared/basics/text.js';
import { error, type Problem } from '../doctor/check.js';
import { CHECKS } from '../doctor/checks.js';
import { gatherFacts } from '../doctor/facts.js';
import { Session } from '../session/session.js';
import { type CommonOptions, defineCommand, live } from '../terminal/command.js';
import { paint, print, wrap } from '../terminal/output.js';
import { withPrefix } from '../terminal/suggestions.js';

type Finding = Problem & { check: string };

const findingLines = ({ check, level, message, fix }: Finding): string[] => [
  `${paint(level === 'error' ? 'red' : 'yellow', level)}  ${paint('bold', check)}`,
  ...wrap(message, '    '),
  ...wrap(withPrefix('Fix: ', fix), '    '),
];

async function doctor(options: CommonOptions): Promise<void> {
  const session = await Session.connect(options);
  // If this read fails the checks fail too, and they report the cause with its fix.
  await session.readDeployed().catch((cause: unknown) => {
    if (cause instanceof InputError) throw cause;
  });
  if (session.hasSettings) session.warnIfDiffers('doctor checks the deployed one.');
  const { deployed, local } = session;
  const facts = gatherFacts(
    session.runtime(deployed ?? local.config, local.config.cluster ?? deployed?.cluster),
    session.config,
    session.aws,
  );
  const findings: Finding[] = [];
  const passed: string[] = [];
  const notRun: string[] = [];
  for (const { name, run } of CHECKS) {
    try {
      const problems = await run(facts);
      findings.push(...problems.map((problem) => ({ check: name, ...problem, fix: session.aim(problem.fix) })));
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
  const asJson = findings.map(({ fix, ...finding }) => ({
    ...finding,
    fix: fix.message,
    suggestions: fix.suggestions,
  }));
  const unwatched = await facts.unwatched.catch(() => []);
  print(options, { findings: asJson, passed, notRun, unwatched }, () => [
    ...findings.flatMap(findingLines),
    ...skipped,
    `${passed.length} of ${count(CHECKS.length, 'check')} passed.`,
  ]);
  if (findings.some(({ level }) => level === 'error')) process.exitCode = 1;
}

export function addDoctor(program: Command): void {
  live(
    defineCommand(program, 'doctor', 'check the cluster and the deployment', 'node-medic doctor --cluster prod'),
  ).action((_, command: Command) => doctor(command.optsWithGlobals()));
}
