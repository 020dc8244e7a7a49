import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unzipSync } from 'fflate';
import { describe, expect, it } from 'vitest';
import { cli, folderWith } from '../support/cli.js';
import { EVERYTHING, resourcesOf } from '../support/stack.js';

const template = (out, config = {}, env = {}) =>
  cli(['template', '--out', out], { files: { 'node-medic.yaml': { cluster: 'prod', ...config } }, env });

const contentsOf = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'base64')]));

/** Too large for the functions' environment, so it travels as a zip. */
const large = (name) => ({ ...EVERYTHING, pods: Array.from({ length: 99 }, (_, index) => ({ name: name + index })) });

describe('node-medic template', () => {
  it('writes a stack that needs no bootstrap, and run again leaves the same bytes as a first run elsewhere', async () => {
    const [upgraded, fresh] = [folderWith(), join(folderWith(), 'new/folder')];
    expect(await template(upgraded, large('old'), { CDK_VALIDATION: 'true' })).toMatchObject({ code: 0, stderr: '' });
    const before = contentsOf(upgraded);
    await template(upgraded, large('new'));
    await template(fresh, large('new'), { TZ: 'Asia/Tokyo', AWS_REGION: 'eu-west-1' });
    expect(contentsOf(upgraded)).toEqual(contentsOf(fresh));
    expect(Object.keys(contentsOf(upgraded))).not.toEqual(Object.keys(before));

    const text = readFileSync(join(fresh, 'template.json'), 'utf8');
    const stack = JSON.parse(text);
    expect(text).not.toMatch(/bootstrap|hnb659fds/i);
    expect(Object.keys(stack.Parameters)).toEqual(['Bucket']);
    const filesIn = ({ S3Key }) => Object.keys(unzipSync(readFileSync(join(fresh, S3Key))));
    const functions = resourcesOf(stack, 'Lambda::Function');
    expect(functions.map(({ Code }) => filesIn(Code).includes('index.mjs'))).toEqual(Array(5).fill(true));
    expect(filesIn(resourcesOf(stack, 'Lambda::LayerVersion')[0].Content)).toEqual(['node-medic.json']);
  });

  it("refuses a folder with other files or another cluster's stack, and changes nothing", async () => {
    const ours = folderWith();
    await template(ours);
    const [withState, withFolder] = [folderWith(), folderWith()];
    for (const folder of [withState, withFolder]) cpSync(ours, folder, { recursive: true });
    writeFileSync(join(withState, 'terraform.tfstate'), '{}');
    mkdirSync(join(withFolder, '.terraform'));

    for (const [folder, config, named] of [
      [folderWith({ 'main.tf': '# mine' }), {}, 'main.tf'],
      [withState, {}, '(terraform.tfstate)'],
      [ours, { cluster: 'staging' }, 'for the stack node-medic-staging'],
    ]) {
      const before = contentsOf(folder);
      expect(await template(folder, config)).toMatchObject({ code: 2, stderr: expect.stringContaining(named) });
      expect(contentsOf(folder)).toEqual(before);
    }
    expect(await template(withFolder)).toMatchObject({ code: 2, stderr: expect.stringContaining('(.terraform)') });
  });

  it.each([
    [{ cluster: undefined }, 'out', 'no cluster: pass --cluster'],
    [{}, 'node-medic.yaml', 'node-medic.yaml is not a folder'],
  ])('refuses %j with --out %s', async (config, out, cause) => {
    expect(await template(out, config)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  });
});
