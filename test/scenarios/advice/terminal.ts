import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { kubeconfigFor } from '../../../sandbox/cluster/control-plane.js';
import { findProgram } from '../../../scripts/layers.mjs';
import { shellCommand } from '../../../shared/names/commands.js';
import { CLI_ARGS, folderWith, NO_PUBLIC_CERTIFICATES, run } from '../../support/cli.js';

const commandsIn = (output: string): string[] =>
  output.split('\n').filter((line) => /^\s*(node-medic|kubectl) /.test(line));

/** The commands that a person would copy from an Event or an alarm: from a colon to the end of the sentence. */
export const offersOf = (sentence: string): string[] =>
  sentence.match(/(?<=: )(?:node-medic|kubectl|aws|npx) .+?(?=\. |\.?$)/gm) ?? [];

/** Starts a job elsewhere. Gives a check that it still runs, and that only the pods of `exceptOn` were touched. */
export async function watchJobs({ world, disrupted }, exceptOn?) {
  await world.addPod({ name: 'bystander', node: (await world.nodeNames()).findLast((name) => name.startsWith('web')) });
  return async () => {
    const isMeant = (name) => exceptOn !== undefined && (name === `job-on-${exceptOn}` || name.startsWith('db'));
    expect(disrupted().filter((name) => !isMeant(name))).toEqual([]);
    expect((await world.pod('bystander')).status.phase).toBe('Running');
  };
}

/** A shell with AWS access and no configuration file, as someone who was just paged has it. */
export function terminalFor({ world, awsUrl, plane }, files = {}) {
  const cwd = folderWith({
    'node-medic': `#!/bin/sh\nexec ${shellCommand(process.execPath, ...CLI_ARGS)} "$@"\n`,
    kubectl: '#!/bin/sh\nexit 1\n',
    // Only kubectl uses this, so a node-medic command that does not name its cluster finds none.
    ...(plane && {
      kubeconfig: kubeconfigFor(plane.server),
      kubectl: `#!/bin/sh\nexec ${shellCommand(findProgram('kubectl'))} --kubeconfig kubeconfig "$@"\n`,
    }),
    ...files,
  });
  for (const program of ['node-medic', 'kubectl']) chmodSync(join(cwd, program), 0o755);
  const env = { ...NO_PUBLIC_CERTIFICATES, AWS_ENDPOINT_URL: awsUrl, PATH: [cwd, process.env.PATH].join(delimiter) };

  /** Gives all that the line prints. */
  async function paste(line: string): Promise<string> {
    const { code, stdout, stderr } = await world.timeline.standStill(run('sh', ['-c', line], { cwd, env }));
    // doctor and explain fail when they have found something.
    if (!/ (doctor|explain) /.test(line)) expect(code, `${line}\n${stderr}`).toBe(0);
    return stdout + stderr;
  }

  /** Pastes the first command of the output that has these words. */
  function follow(output: string, words: string): Promise<string> {
    const line = commandsIn(output).find((each) => each.includes(words));
    expect(line, `a command with "${words}" in:\n${output}`).toBeDefined();
    return paste(line);
  }
  return { paste, follow };
}
