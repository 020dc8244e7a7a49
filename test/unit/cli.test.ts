import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import packageJson from '../../package.json' with { type: 'json' };
import { aNode } from '../../sandbox/cluster/objects.js';
import { cli, helpOf, outputOf } from '../support/cli.js';
import { EVERYTHING } from '../support/stack.js';

describe('the command line', () => {
  it('has an example in the help of every command', async () => {
    const names = [...(await cli('--help')).stdout.matchAll(/^ {2}(?!help|node-medic)(\w+)/gm)];
    expect(names.length).toBeGreaterThanOrEqual(14);
    for (const [, name] of names) expect(await helpOf(name)).toMatch(new RegExp(`Example:\\n.*node-medic ${name}`));
  });

  it('runs from a checkout, as the README says', async () => {
    expect(await outputOf('npm', ['run', '-s', 'cli', '--', '--version'])).toContain(packageJson.version);
  });

  it('prints its version', async () => {
    expect((await cli('--version')).stdout).toBe(`${packageJson.version}\n`);
  });

  it.each([
    ['staus', 'Did you mean status?'],
    ['status -o xml', 'Allowed choices'],
    ['sweep', 'pass --cluster'],
    ['mark', 'either node names or --selector'],
    ['mark web-1 --mode nuke', 'must be one of wait, rotate, surge, drain, force'],
    ['mark web-1 --remedy pray', 'must be one of reboot, replace, quarantine'],
    ['status --cluster a/b', 'must be the name of an EKS cluster'],
  ])('exits 2 on: %s', async (command, cause) => {
    expect(await cli(command)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(cause) });
  });

  it('exits 2 on a kubeconfig whose certificate is not one', async () => {
    const f = {
      contexts: [{ name: 'a', context: { cluster: 'a' } }],
      clusters: [
        { name: 'a', cluster: { server: 'https://127.0.0.1:9', 'certificate-authority-data': 'DATA+OMITTED' } },
      ],
    };
    const { code, stderr } = await cli('status --kubeconfig f', { files: { f } });
    expect([code, stderr]).toEqual([2, expect.stringContaining('cluster.certificate-authority-data: is not base64')]);
  });

  it('exits 1, with no stack trace, when AWS cannot be reached', async () => {
    expect(await cli('sweep --cluster sandbox --dry-run -o json')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/error: .*ECONNREFUSED[^\n]*\n$/),
    });
  });

  it.each([
    [{}, false],
    [{ FORCE_COLOR: '1' }, true],
    [{ FORCE_COLOR: '1', NO_COLOR: '1' }, false],
  ])('with %j, colour in a pipe is %s', async (env, isColoured) => {
    const files = { f: aNode({ name: 'web-1', taints: ['node-medic/bad=:NoSchedule'] }) };
    expect((await cli('plan --from f', { files, env })).stdout.includes('\u001b[')).toBe(isColoured);
  });
});

describe('manifests', () => {
  const files = { 'node-medic.yaml': EVERYTHING };

  it('is deterministic, holds no ledger and says how to supply the secret', async () => {
    const { stdout } = await cli('manifests', { files });
    const objects = parseAllDocuments(stdout).map((document) => document.toJS());
    expect((await cli('manifests', { files })).stdout).toBe(stdout);
    expect((await cli('manifests -o json', { files })).json.items).toEqual(objects);
    expect(objects.filter(({ kind }) => kind === 'ConfigMap')).toMatchObject([
      { metadata: { name: 'node-medic-config' } },
    ]);
    expect(stdout).toMatch(/^# .*placeholders/);
    expect(objects.at(-1).webhooks.map(({ failurePolicy }) => failurePolicy)).toEqual(['Ignore', 'Ignore']);
  });

  it('has nothing of pools or the webhook by default', async () => {
    expect((await cli('manifests')).stdout).not.toMatch(/node-medic:pools|Webhook/);
  });
});

describe('admit', () => {
  const toleration = { key: 'ml-pod', operator: 'Exists' };
  const rule = { name: 'ml', namespaceSelector: { matchLabels: { ml: 'true' } }, add: { tolerations: [toleration] } };
  const text =
    'kind: Pod\nmetadata: {name: a, annotations: {at: 2030-01-01, "on": "yes"}}\nspec: {future: [1, null], mode: 0644}';
  const untouched = {
    kind: 'Pod',
    metadata: { name: 'a', annotations: { at: '2030-01-01', on: 'yes' } },
    spec: { future: [1, null], mode: 420 },
  };
  const files = { 'node-medic.yaml': { pods: [rule] }, pod: text };

  it('adds what a rule asks and leaves every other field', async () => {
    const { stdout } = await cli('admit pod --namespace-labels a=b,ml=true', { files });
    expect(parse(stdout)).toEqual({ ...untouched, spec: { ...untouched.spec, tolerations: [toleration] } });
  });

  it('adds nothing in a namespace that no rule selects', async () => {
    expect((await cli('admit pod -o json', { files })).json).toEqual(untouched);
  });

  it('refuses what is not a pod', async () => {
    const { code, stderr } = await cli('admit f', { files: { f: 'kind: Deployment\nspec: {}' } });
    expect([code, stderr]).toEqual([2, expect.stringContaining('f:1:1: kind: must be Pod')]);
  });
});
