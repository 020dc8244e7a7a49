import { truncateSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { loadConfig } from '../../shared/config/load.js';
import { cli, folderWith } from '../support/cli.js';

const load = async (content) => (await loadConfig(`${folderWith({ 'c.yaml': content })}/c.yaml`)).config;
const inPool = (fields) => `pools:\n  - {name: gpu, match: {name: gpu}, ${fields}}`;
const manyTags = Array.from({ length: 46 }, (_, index) => `t${index}: x`).join(', ');

describe('a configuration', () => {
  it('has the documented defaults', async () => {
    expect(await load('')).toMatchObject({
      dryRun: false,
      webhook: false,
      removal: {
        enabled: true,
        taints: ['node-medic/bad', 'atlassian.com/escalator-force'],
        mode: 'wait',
        maxMode: 'force',
        shrink: false,
        maxInFlight: '10%',
        quietPeriod: 10_000,
        settleTime: 0,
        waitTimeout: 86_400_000,
        drainTimeout: 900_000,
        onTimeout: 'hold',
        watch: false,
      },
      health: { maxMode: 'drain', spotInterruption: 'drain', rebalance: 'ignore', scheduledMaintenance: 'wait' },
    });
  });

  const clean = 'cluster: prod\nremoval:\n  mode: drain\n  waitTimeout: 1h30m\n';
  it.each([
    ['a BOM', `\ufeff${clean}`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['UTF-16 LE', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['UTF-16 BE with no BOM', Buffer.from(clean, 'utf16le').swap16()],
    ['empty sections', `${clean}  shrink:\nhealth:\npools:\npods:\n`],
    ['document markers', `---\n${clean}---\n`],
    ['JSON', { cluster: 'prod', removal: { mode: 'drain', waitTimeout: '90m' } }],
  ])('saved with %s reads like a clean one', async (_, content) => {
    expect(await load(content)).toEqual(await load(clean));
    expect((await load(content)).removal.waitTimeout).toBe(5_400_000);
  });

  it.each([
    ['removal:\n  maxInflight: 2', 'c.yaml:2:3: removal.maxInflight: unknown key; did you mean "maxInFlight"?'],
    ['removal:\n  quietPeriod: 10', 'c.yaml:2:3: removal.quietPeriod: must be a duration with a unit'],
    ['removal: {maxInFlight: 0}', 'removal.maxInFlight: must be a count of at least 1'],
    ['removal: {taints: [atlassian.com/escalator]}', 'removal.taints[0]: is put on healthy nodes'],
    ['dryRun: true\ndryRun: false', 'c.yaml:2:1: duplicated mapping key'],
    ['dryRun: true\n---\ndryRun: false', 'a second document starts here'],
    ['removal: [', 'c.yaml:1:'],
    [inPool('taints: [gpu]'), 'pools[0].taints[0]: must be key=value:Effect'],
    [inPool('taints: ["a b:NoSchedule"]'), 'pools[0].taints[0].key: Kubernetes takes'],
    [inPool('taints: ["a=1:NoSchedule", "a=2:NoSchedule"]'), 'a:NoSchedule is there twice'],
    [inPool('labels: {kubernetes.io/role: x}'), 'pools[0].labels["kubernetes.io/role"]: a kubelet refuses'],
    [inPool('labels: {size: 42}'), 'pools[0].labels.size: must be text; put quotes around 42'],
    [inPool('tags: {"aws:owner": x}'), 'pools[0].tags["aws:owner"]: AWS reserves'],
    [inPool(`tags: {${manyTags}}`), 'Auto Scaling takes 50 on a group'],
    [inPool('onDemand: {min: 2, max: 1}'), 'pools[0].onDemand.min: must not be above max'],
    ['pools: [{name: gpu}]', 'a pool needs match or create'],
    ['pods: [{name: a}, {name: a}]', 'pods[1].name: "a" is used twice'],
    ['pods: [{name: a, add: {nodeSelector: {a: b}}}]', 'pods[0].add.nodeSelector: needs webhook: true'],
    ['pods: [{name: a, podSelector: {matchLabels: {a: "b,c"}}}]', 'podSelector.matchLabels.a: Kubernetes takes'],
    ['removal:\n  evictLast:\n    - matchLabels:\n', 'removal.evictLast[0]: is empty'],
    ['pods: [{name: a, add: {tolerations: [{value: x}]}}]', 'a toleration with no key needs operator: Exists'],
  ])('is refused with place and cause: %j', async (content, message) => {
    await expect(load(content)).rejects.toThrow(message);
  });
});

describe('input past a limit', () => {
  const levels = Array.from({ length: 30 }, (_, n) => `k${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
  const commands = ['manifests --config f', 'plan --from f', 'explain f', 'admit f', 'status --kubeconfig f'];

  it.each(commands)('an alias bomb exits 2: %s', async (command) => {
    const { code, stderr } = await cli(command, { files: { f: ['k0: &a0 [x]', ...levels].join('\n') } });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: f: Excessive alias count[^\n]*\n$/)]);
  });

  it.each(commands)('deep nesting exits 2: %s', async (command) => {
    const { code, stderr } = await cli(command, { files: { f: `{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}` } });
    expect([code, stderr]).toEqual([2, expect.stringContaining('nested deeper than the limit of 100 levels')]);
  });

  it.each([
    ['manifests --config f', 256 * 1024, '256 KiB'],
    ['explain f', 2 ** 20, '1 MiB'],
    ['admit f', 3 * 2 ** 20, '3 MiB'],
    ['plan --from f', 500 * 2 ** 20, '500 MiB'],
  ])('one byte too many exits 2: %s', async (command, limit, words) => {
    const cwd = folderWith({ f: '' });
    truncateSync(`${cwd}/f`, limit + 1);
    expect(await cli(command, { cwd })).toMatchObject({
      code: 2,
      stderr: `error: f: larger than the limit of ${words}\n`,
    });
  });
});
