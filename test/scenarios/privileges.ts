import { describe, expect, it } from 'vitest';
import { isWrite } from '../../sandbox/wire.js';
import { cli } from '../support/cli.js';
import { EVERYTHING, synth } from '../support/stack.js';
import { callsMade } from './scenario.js';

/** What the synthesized policy and the printed roles let each function do, in the words of the recorded calls. */
async function permissions(config) {
  const { statementsOf } = synth(config);
  const { items } = (await cli('manifests -o json', { files: { 'node-medic.yaml': config } })).json;
  const of = (name) => {
    const rules = items.flatMap(({ metadata, rules = [] }) => (metadata.name === `node-medic:${name}` ? rules : []));
    const verbs = rules.flatMap(({ verbs, resources }) =>
      verbs.flatMap((verb) => resources.map((kind) => `${verb} ${kind}`)),
    );
    // Lambda itself writes the logs and reads the queue.
    const actions = statementsOf(name)
      .flatMap(({ Action }) => Action)
      .filter((action) => !/^(logs|sqs):/.test(action));
    // Rules for different ConfigMaps name the same verb.
    return [...actions, ...new Set(verbs)].sort();
  };
  return Object.fromEntries(['intake', 'reaper', 'pools', 'installer'].map((name) => [name, of(name)]));
}

const used = (name, dryRun) =>
  [...callsMade[dryRun ? 'dryRun' : 'live']]
    .flatMap((call) => (call.startsWith(`${name} `) ? call.slice(name.length + 1) : []))
    // In Kubernetes the installer is cluster admin.
    .filter((action) => name !== 'installer' || action.includes(':'))
    .sort();

describe('least privilege', () => {
  it('each function may do exactly what it did in the scenarios', async () => {
    const allowed = await permissions(EVERYTHING);
    expect(allowed).toEqual(Object.fromEntries(Object.keys(allowed).map((name) => [name, used(name, false)])));
  });

  it('a dry run may write only Events and its own ledger', async () => {
    for (const [name, allowed] of Object.entries(await permissions({ ...EVERYTHING, dryRun: true }))) {
      const writes = allowed.filter((action) => isWrite({ action } as any));
      expect(writes.filter((action) => !/^(events:PutEvents|create events|\w+ configmaps)$/.test(action))).toEqual([]);
      expect(allowed).toEqual(expect.arrayContaining(used(name, true)));
    }
  });
});
