import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Ajv } from 'ajv';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { CHECKS } from '../../cli/doctor/checks.js';
import { POOL_REASONS } from '../../functions/pools/model/reasons.js';
import { NODE_REASONS } from '../../functions/reaper/model/reasons.js';
import { configFor } from '../../sandbox/clockwork.js';
import { groupBy } from '../../shared/basics/collections.js';
import { listClaims } from '../../shared/claims/claim.js';
import { claimRefusal } from '../../shared/claims/refusals.js';
import { accessOf, CLUSTER_FUNCTIONS, installerActions } from '../../shared/install/access.js';
import { cli, folderWith, helpOf, outputOf } from '../support/cli.js';
import { EVERYTHING, synth } from '../support/stack.js';

const read = (file) => readFileSync(file, 'utf8');
const filesIn = (folder, ending) =>
  readdirSync(folder).flatMap((name) => (name.endsWith(ending) ? join(folder, name) : []));
const PAGES = ['README.md', ...filesIn('docs', '.md')];
const schema = JSON.parse(read('dist/schema.json'));

/** The code blocks of one kind, and the example files with that ending, each with its place. */
const examples = (kind) => [
  ...PAGES.flatMap((page) =>
    [...read(page).matchAll(/^```(.+)\n([^`]*)```$/gm)]
      .filter(([, info]) => info === kind)
      .map(([, , text], index) => [`${page} #${index + 1}`, text]),
  ),
  ...(kind === 'ts' ? [] : filesIn('docs/examples', `.${kind}`).map((file) => [file, read(file)])),
];

const rowsOf = (text) => [...text.matchAll(/^\| (`.*) \|$/gm)].map(([, row]) => row.replaceAll('`', '').split(' | '));

describe('the examples', () => {
  const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(schema);

  it.each(examples('yaml'))('%s loads, synthesizes and fits the JSON Schema', async (_, text) => {
    expect(await cli('manifests', { files: { 'node-medic.yaml': text } })).toMatchObject({ code: 0, stderr: '' });
    expect(synth(parse(text)).template.Resources).toBeDefined();
    expect(fitsSchema(parse(text)) || fitsSchema.errors).toBe(true);
  });

  it('the JSON Schema refuses a misspelt key', () => {
    expect(fitsSchema({ removal: { mod: 'drain' } })).toBe(false);
  });

  it.each(examples('json'))('%s is read as the docs say', async (_, text) => {
    const { reports } = (await cli('explain - -o json', { input: text })).json;
    const type = JSON.parse(text)['detail-type'];
    expect(reports.map(({ healthy }) => healthy)).toEqual(
      { 'Node Healthy': [true], 'Node Unhealthy': [false] }[type] ?? [],
    );
  });

  it.each(examples('yaml pod'))('%s joins the example pool', async (_, text) => {
    const files = { 'node-medic.yaml': read('docs/examples/gpu-pool.yaml') };
    const { apiVersion, spec } = (await cli('admit - -o json', { input: text, files })).json;
    expect(apiVersion, 'kubectl needs it').toBe('v1');
    expect(spec.tolerations.map(({ key }) => key)).toEqual(['node-medic/pool', 'node-medic/workload']);
  });

  it.each(examples('yaml claim'))('%s is a claim that its page allows', async (_, text) => {
    const { pools } = configFor(parse(examples('yaml').find(([place]) => place.startsWith('docs/claims.md'))[1]));
    const kube: any = { list: async (_path, _selectors, project) => ({ items: [project(parse(text))] }) };
    expect((await listClaims(kube)).map((claim) => claimRefusal(claim, pools))).toEqual([undefined]);
  });

  it.each(examples('ts'))('%s synthesizes', async (_, text) => {
    const folder = folderWith();
    const args = ['--input-type=module', '-e', text];
    await outputOf(process.execPath, args, { env: { CDK_OUTDIR: folder } });
    expect(read(join(folder, 'Platform.template.json'))).toContain('AWS::EKS::AccessEntry');
  });

  it('use only commands and flags that exist', async () => {
    const lines = examples('sh').flatMap(([, text]) => [...text.matchAll(/(?:^|\| )node-medic (\w+)([^#|\n]*)/gm)]);
    expect(lines.length).toBeGreaterThan(10);
    for (const [name, uses] of groupBy(lines, ([, name]) => name)) {
      const help = await helpOf(name);
      expect(help).toContain(`Usage: node-medic ${name}`);
      for (const flag of uses.flatMap(([, , rest]) => rest.match(/--[\w-]+/g) ?? [])) expect(help).toContain(flag);
    }
  });
});

describe('the reference', () => {
  it('has every reason code with its action, and no other', () => {
    const [, nodes, pools] = read('docs/reasons.md').split(/^## /m);
    const actionsOf = (reasons) => Object.entries<any>(reasons).map(([reason, { action }]) => [reason, action]);
    expect(Object.fromEntries(rowsOf(nodes))).toEqual(Object.fromEntries(actionsOf(NODE_REASONS)));
    expect(Object.fromEntries(rowsOf(pools))).toEqual(Object.fromEntries(actionsOf(POOL_REASONS)));
  });

  it('has every key of the configuration', () => {
    const keysOf = (part) =>
      Object.entries<any>(part?.properties ?? part?.items?.properties ?? {}).flatMap(([key, child]) =>
        // Selectors and tolerations are Kubernetes' own.
        /Selector$|^(tolerations|evictLast)$/.test(key) ? [key] : [key, ...keysOf(child)],
      );
    const page = read('docs/configuration.md');
    expect(keysOf(schema).filter((key) => !page.includes(`\`${key}\``))).toEqual(['$schema']);
  });

  it('has every AWS action with the functions that hold it', () => {
    const config = configFor(EVERYTHING);
    const held = [
      ...CLUSTER_FUNCTIONS.flatMap((name) => accessOf(name, config).aws.map((action) => `${name} ${action}`)),
      ...installerActions(config).map((action) => `installer ${action}`),
    ];
    const listed = rowsOf(read('docs/security.md'))
      .filter(([actions]) => /^\w+:[A-Z]/.test(actions))
      .flatMap(([actions, names]) =>
        names.split(', ').flatMap((name) => actions.split(', ').map((action) => `${name} ${action}`)),
      );
    expect(listed.sort()).toEqual(held.sort());
  });

  it("has every one of doctor's checks", () => {
    const listed = rowsOf(read('docs/on-call.md').split("## Doctor's")[1]).flatMap(([names]) => names.split(', '));
    expect(listed.sort()).toEqual(CHECKS.map(({ name }) => name).sort());
  });

  it.each(PAGES)('%s links only to what exists', (page) => {
    const anchorsOf = (file) =>
      [...read(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = [...read(page).matchAll(/\]\(([^)#:]*)(?:#([^)]+))?\)/g)].filter(([, path, anchor]) => {
      const file = path ? join(dirname(page), path) : page;
      return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });
});
