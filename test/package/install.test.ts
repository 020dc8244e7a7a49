import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import packageJson from '../../package.json' with { type: 'json' };
import { scenario } from '../scenarios/scenario.js';
import { folderWith, outputOf, ROOT } from '../support/cli.js';
import { resourcesOf } from '../support/stack.js';

const APP = `
import { App, Stack } from 'aws-cdk-lib';
import { NodeMedic } from 'eks-node-medic';
import { NODE_UNHEALTHY, type NodeHealthEvent } from 'eks-node-medic/events';

export const event: NodeHealthEvent = { source: 'acme', 'detail-type': NODE_UNHEALTHY, detail: { node: 'a' } };
// @ts-expect-error
export const wrong: NodeHealthEvent['detail'] = { reason: 'names no node' };
const app = new App({ outdir: 'cdk.out' });
new NodeMedic(new Stack(app, 'Mine'), 'Medic', { cluster: 'prod', removal: { mode: 'drain' } }).metricMarkedNodes();
app.synth();
`;
const npm = (cwd, ...args) => outputOf('npm', [...args, '--no-audit', '--no-fund', '--prefer-offline'], { cwd });

/** The checkout's files as a repository of their own, so that building there disturbs no other test. */
async function freshRepository() {
  const cwd = folderWith();
  const files = await outputOf('git', ['ls-files', '--cached', '--others', '--exclude-standard']);
  for (const file of files.trim().split('\n')) cpSync(join(ROOT, file), join(cwd, file));
  const git = (...args) =>
    outputOf('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], { cwd });
  for (const args of [['init'], ['add', '.'], ['commit', '--no-gpg-sign', '--no-verify', '-m', 'test']])
    await git(...args);
  return cwd;
}

const SOURCES = {
  'npm pack': async (repository) => {
    await npm(repository, 'ci', '--ignore-scripts');
    await npm(repository, 'pack');
    return join(repository, `${packageJson.name}-${packageJson.version}.tgz`);
  },
  'a git URL': (repository) => `git+file://${repository}`,
};

describe('the package', () => {
  for (const [name, sourceOf] of Object.entries(SOURCES)) {
    const setting = { realTime: true };
    scenario(
      `installs from ${name}, synthesizes, writes a template and sweeps`,
      setting,
      async ({ world, awsUrl, terminated }) => {
        const cwd = folderWith({ 'package.json': {}, 'app.mts': APP, 'node-medic.yaml': 'removal: {quietPeriod: 0}' });
        const peers = Object.keys(packageJson.peerDependencies).map(
          (peer) => `${peer}@${packageJson.devDependencies[peer]}`,
        );
        await npm(cwd, 'install', await sourceOf(await freshRepository()), ...peers);

        cpSync(join(ROOT, 'test/compatibility/released/0.2/program.ts'), join(cwd, 'released.mts'));
        await outputOf(
          join(ROOT, 'node_modules/.bin/tsc'),
          ['--strict', '--skipLibCheck', '--module', 'nodenext', 'app.mts', 'released.mts'],
          { cwd },
        );
        await outputOf(process.execPath, ['app.mjs'], { cwd });
        const template = JSON.parse(readFileSync(join(cwd, 'cdk.out/Mine.template.json'), 'utf8'));
        expect(resourcesOf(template, 'Lambda::Function')).toHaveLength(3);
        const required =
          "[typeof require('eks-node-medic').NodeMedic, require('eks-node-medic/schema.json').title].join()";
        expect(await outputOf(process.execPath, ['-p', required], { cwd })).toBe('function,node-medic.yaml\n');

        await outputOf('npx', ['--no', 'node-medic', 'template', '--cluster', 'prod', '--out', 'module'], { cwd });
        const plain = JSON.parse(readFileSync(join(cwd, 'module/template.json'), 'utf8'));
        const zips = resourcesOf(plain, 'Lambda::Function').map(({ Code }) => Code.S3Key);
        expect(readdirSync(join(cwd, 'module')).sort()).toEqual(['main.tf', ...zips.sort(), 'template.json']);

        await world.taint('web-1');
        await outputOf('npx', ['--no', 'node-medic', 'sweep', '--cluster', 'sandbox'], {
          cwd,
          env: { AWS_ENDPOINT_URL: awsUrl },
        });
        expect(terminated()).toEqual(['web-1']);
      },
    );
  }
});
