import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { REGION } from '../../sandbox/loopback.js';
import { findProgram, folderOf } from '../../scripts/layers.mjs';
import { writeTemplate } from '../aws/deployed.js';
import { startMoto } from '../aws/moto.js';
import { folderWith, outputOf } from '../support/cli.js';

const providerFor = (url) => `
provider "aws" {
  region                  = "${REGION}"
  skip_metadata_api_check = true
  s3_use_path_style       = true
  endpoints {
${['cloudformation', 'iam', 's3', 'sts'].map((service) => `    ${service} = "${url}"`).join('\n')}
  }
}`;

/** conda-forge files the provider under Terraform's registry, and OpenTofu looks under its own. */
function providerMirror() {
  const installed = join(folderOf('terraform'), 'plugins/registry.terraform.io/hashicorp/aws');
  const [version] = readdirSync(installed);
  const [platform] = readdirSync(join(installed, version));
  const mirror = folderWith();
  const folder = join(mirror, 'registry.opentofu.org/hashicorp/aws', version);
  mkdirSync(folder, { recursive: true });
  symlinkSync(join(installed, version, platform), join(folder, platform));
  return mirror;
}

it("OpenTofu applies the docs' fleet, upgrades it and destroys it", { timeout: 1_200_000 }, async () => {
  const moto = await startMoto();
  const cwd = folderWith({
    'provider.tf': providerFor(moto.url),
    mirror: `provider_installation {\n  filesystem_mirror { path = "${providerMirror()}" }\n}`,
  });
  cpSync('docs/examples/fleet.tf', join(cwd, 'fleet.tf'));
  const env = { ...moto.env, TF_CLI_CONFIG_FILE: join(cwd, 'mirror'), CHECKPOINT_DISABLE: '1' };
  const tofu = (...args) => outputOf(findProgram('tofu'), [...args, '-no-color'], { cwd, env });
  const write = (cluster, config = {}) => writeTemplate({ cluster, ...config }, join(cwd, 'node-medic', cluster));
  const keys = async () =>
    [...(await moto.s3('GET', 'acme-node-medic')).matchAll(/<Key>([^<]+)/g)].map(([, key]) => key);
  const stacks = async () =>
    [...(await moto.cloudFormation('DescribeStacks')).matchAll(/<StackName>([^<]+)/g)].map(([, name]) => name).sort();

  const [prod] = [await write('prod'), await write('staging')];
  await moto.s3('PUT', 'acme-node-medic');
  await tofu('fmt', '-check', prod);
  await tofu('init');
  await tofu('apply', '-auto-approve');
  expect(await stacks()).toEqual(['node-medic-prod', 'node-medic-staging']);
  expect(JSON.parse(await tofu('output', '-json')).alarm_topics.value).toEqual([
    expect.stringMatching(/^arn:aws:sns:.*node-medic-prod/),
    expect.stringMatching(/^arn:aws:sns:.*node-medic-staging/),
  ]);
  expect(await tofu('plan')).toContain('No changes');

  const before = await keys();
  await write('prod', { pods: [{ name: 'added' }] });
  await tofu('apply', '-auto-approve');
  expect(await moto.cloudFormation('GetTemplate', { StackName: 'node-medic-prod' })).toContain('NoPoolSweep');
  const after = await keys();
  expect(after).toEqual(expect.arrayContaining(readdirSync(prod).filter((name) => name.endsWith('.zip'))));
  expect(before.filter((key) => !after.includes(key))).toEqual([expect.stringMatching(/^node-medic-prod-.*json$/)]);

  await tofu('destroy', '-auto-approve');
  expect([await stacks(), await keys(), moto.crashes()]).toEqual([[], [], []]);
});
