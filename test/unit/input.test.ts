import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { toJson, toYaml, wrap } from '../../cli/terminal/output.js';
import { aimed } from '../../cli/terminal/suggestions.js';
import { loadConfig } from '../../shared/config/load.js';
import { readDocuments, readSingleDocument } from '../../shared/input/document.js';
import { MAX_BYTES } from '../../shared/input/limits.js';
import { advise, shellCommand, suggest, suggestMedic } from '../../shared/names/commands.js';
import { folderWith, outputOf } from '../support/cli.js';
import { POD_OF_WORDS, WORDS } from '../support/words.js';

const fileOf = (text) => `${folderWith({ f: text })}/f`;
const read = async (text): Promise<any> =>
  (await readSingleDocument(fileOf(text), { maxBytes: MAX_BYTES.jsonDump, dialect: 'kubernetes' })).value;
const repeat = (times, line) => Array.from({ length: times }, (_, index) => line(index)).join('\n');

describe('JSON objects end to end', () => {
  const readAll = async (text) =>
    (await readDocuments(fileOf(text), { maxBytes: MAX_BYTES.jsonDump, dialect: 'kubernetes' })).map(
      ({ value }) => value,
    );
  const lists = [
    { kind: 'List', items: [{ note: 'ü}{', count: 1e3 }] },
    { kind: 'List', items: [] },
  ];

  it.each([
    ['as two runs of kubectl write them', lists, (list) => `${JSON.stringify(list, null, 4)}\n`],
    ['with nothing between them', lists, (list) => JSON.stringify(list)],
    ['one on each line', [...lists, ...lists], (list) => `${JSON.stringify(list)}\r\n`],
    ['in a large file', [...lists, { note: 'x'.repeat(300_000) }], (list) => JSON.stringify(list)],
  ])('are read %s', async (_, values, write) => {
    expect(await readAll(values.map(write).join(''))).toEqual(values);
  });

  it('are refused if the last is cut short, as pods may be missing', async () => {
    const text = lists.map((list) => JSON.stringify(list)).join('\n');
    await expect(readAll(text.slice(0, -2))).rejects.toThrow('f: document 2 is not valid JSON');
  });

  it('are refused where a file must hold one', async () => {
    await expect(read('{"a":1}{"b":2}')).rejects.toThrow('a second document');
  });
});

describe('YAML', () => {
  it('of Kubernetes objects is read as kubectl reads it', async () => {
    expect((await read(POD_OF_WORDS)).spec.words).toEqual(WORDS.map(([, value]) => value));
  });

  it('of the configuration keeps keys as they are written, and takes merges', async () => {
    const text =
      'pools:\n- {name: a, match: {name: a}, tags: &t {1.10: x, 007: y}}\n- {name: b, match: {name: b}, tags: {<<: *t}}';
    expect((await loadConfig(fileOf(text))).config.pools[1].tags).toEqual({ '1.10': 'x', '007': 'y' });
  });

  it('that two runs of kubectl wrote into one file is refused, as half of it would be lost', async () => {
    await expect(read('kind: List\nitems: []\nkind: List\nitems: []')).rejects.toThrow('f:3:1: duplicated mapping key');
  });

  it.each([
    ['28,000 keys', repeat(28_000, (index) => `k${index}:`), 'more entries than the limit of 20,000'],
    ['millions of tiny items', `items:\n${'- a\n'.repeat(2_000_000)}`, 'than the limit of 1,500,000; use -o json'],
    ['a Markdown fence', '```yaml\na: b\n```', 'f:1:1: a Markdown fence'],
    ['a non-breaking space', 'a: b\nc:\u00a0d\ne: f', 'f:2:2: this line has a non-breaking space'],
    ['an alias of itself', 'a: &a [*a]', 'nested deeper'],
  ])('with %s is refused', async (_, text, cause) => {
    await expect(read(text)).rejects.toThrow(cause);
  });

  it('may list more objects than one mapping may have keys', async () => {
    expect((await read(`items:\n${'- {}\n'.repeat(30_000)}`)).items).toHaveLength(30_000);
  });
});

describe('a problem that the schema finds', () => {
  it.each([
    ['dryRun: maybe', 'f:1:1: dryRun: must be true or false'],
    ['removal:\n  onTimeout: kill', 'f:2:3: removal.onTimeout: must be one of hold, escalate'],
    ['removal: [a]', 'f:1:1: removal: must be a set of keys and values'],
    ['pools: gpu', 'f:1:1: pools: must be a list'],
    ['removal: {maxPerHour: 0}', 'f:1:11: removal.maxPerHour: must be at least 1'],
    ['pools:\n  - match: {name: a}', 'f:2:5: pools[0].name: needs a value'],
  ])('is told in our words, with its place: %j', async (text, message) => {
    await expect(loadConfig(fileOf(text))).rejects.toThrow(message);
  });
});

describe('an offered command', () => {
  it.each(['web', 'my group', "it's. here", '$HOME;*', 'ends.'])(
    'hands the name %j to the program unchanged',
    async (name) => {
      const advice = advise('Paused.', suggestMedic({ cluster: 'prod' }, 'To go on', 'resume', name));
      const [prose, command] = wrap(aimed(advice, { kubeconfig: 'my config' }));
      const words = await outputOf('sh', ['-c', `${shellCommand('printf', '%s\\n')} ${command}`]);
      expect([words.split('\n'), prose]).toEqual([
        ['node-medic', 'resume', name, '--kubeconfig', 'my config', ''],
        'Paused. To go on:',
      ]);
    },
  );

  it.each([
    ['node-medic mark a', { cluster: 'prod' }, 'node-medic mark a --cluster prod'],
    ['node-medic mark a --cluster prod', { cluster: 'prod' }, 'node-medic mark a --cluster prod'],
    ['node-medic doctor --cluster prod', { context: 'c' }, 'node-medic doctor --cluster prod --context c'],
    ['kubectl annotate node a b-', { cluster: 'prod', context: 'c' }, 'kubectl annotate node a b- --context c'],
  ])('goes where the user went: %s', (command, target, expected) => {
    const advice = advise('Said: node-medic status.', suggest('Do', ...command.split(' ')));
    expect(aimed(advice, target).message).toBe(`Said: node-medic status. Do: ${expected}`);
  });
});

it('output for programs escapes what a terminal would obey, and loses nothing', () => {
  const value = { 'k\u202e': ['a\u202eb', 'two\nlines\u2066', '\u009b2J', '\u001b[2J'] };
  expect(toJson(value) + toYaml(value)).toMatch(/^[ -~\n]*$/);
  expect([JSON.parse(toJson(value)), parse(toYaml(value))]).toEqual([value, value]);
});
