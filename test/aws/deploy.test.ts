import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ACCOUNT, CLUSTER, REGION } from '../../sandbox/loopback.js';
import { findProgram } from '../../scripts/layers.mjs';
import { folderWith, outputOf, ROOT, run } from '../support/cli.js';
import { EVERYTHING, synth } from '../support/stack.js';
import { deployPlain, QUICK, runStack, writeTemplate } from './deployed.js';
import { startMoto } from './moto.js';

const cdk = (runner, folder, args, options = {}) =>
  runner(
    `${ROOT}/node_modules/.bin/cdk`,
    [...args, '--no-notices', '-c', `cluster=${CLUSTER}`, '-c', `config=${folder}/config`, '-o', `${folder}/out`],
    options,
  );

async function deployWithCdk(moto) {
  const folder = folderWith({ config: { ...QUICK, pods: EVERYTHING.pods } });
  // Away from cdk.json, so that it does not synthesize the app first.
  await cdk(outputOf, folder, ['bootstrap', `aws://${ACCOUNT}/${REGION}`], { env: moto.env, cwd: folder });
  // With --strict, a warning from the CDK's check of the template fails the command.
  await cdk(outputOf, folder, ['deploy', '--strict', '--require-approval', 'never'], {
    env: { ...moto.env, CDK_VALIDATION: 'true' },
  });
  expect(moto.crashes()).toEqual([]);
  return {
    template: JSON.parse(readFileSync(`${folder}/out/node-medic-${CLUSTER}.template.json`, 'utf8')),
    codeOf: (key) => `${folder}/out/asset.${key.replace('.zip', '')}`,
  };
}

describe("the example checker's event gets all the way to a replaced instance", () => {
  it.each([
    ['after cdk deploy', deployWithCdk],
    ['from the plain template, with no bootstrap', deployPlain],
  ])('%s', async (_, deploy) => {
    const moto = await startMoto();
    const { reportWithChecker, takeMessage, sweep } = await runStack(moto, await deploy(moto));
    await reportWithChecker();
    expect(await takeMessage()).toBe(true);
    expect(await sweep()).toEqual(['bad']);
  });
});

/** As cdk.json, but without building the app again. */
const SYNTH = ['synth', '--app', 'node dist/app.mjs'];

it('a wrong configuration fails cdk synth with the file, the place and the cause', async () => {
  const { code, stderr } = await cdk(run, folderWith({ config: 'removal:\n  mod: drain\n' }), SYNTH);
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/config:2:3: removal.mod: unknown key; did you mean "mode"\?/);
  expect(stderr).not.toMatch(/^\s+at /m);
});

it('a key of the configuration is refused as context, not ignored', async () => {
  const { code, stderr } = await cdk(run, folderWith({ config: '' }), [...SYNTH, '-c', 'dryRun=true']);
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining('-c dryRun: set this in node-medic.yaml')]);
});

it('cfn-lint finds no error in the default stack, in one with everything or in a plain template', async () => {
  const cwd = folderWith({ 'default.json': synth().template, 'everything.json': synth(EVERYTHING).template });
  const plain = await writeTemplate({ notices: true, health: { alerts: [{ name: '*' }] }, installer: true });
  const launcher = findProgram('cfn-lint');
  const args = ['--format', 'json', 'default.json', 'everything.json', `${plain}/template.json`];
  const launched = await run(launcher, args, { cwd });
  // The launcher in conda-forge's package names a module that cfn-lint no longer has.
  const { stdout } = launched.stderr.includes("No module named 'cfnlint.__main__'")
    ? await run(join(dirname(launcher), 'python'), ['-c', 'from cfnlint.runner import main; main()', ...args], { cwd })
    : launched;
  expect(JSON.parse(stdout).filter(({ Level }) => Level === 'Error')).toEqual([]);
});
