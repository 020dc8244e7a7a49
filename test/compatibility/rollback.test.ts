// released/0.2/schemas.json holds the schemas by which release 0.2 reads what is stored, as JSON Schema. Never edit it.
import { Ajv } from 'ajv';
import { expect } from 'vitest';
import { scenario } from '../scenarios/scenario.js';
import { addJobs, cordoned, roll, web } from '../support/rolls.js';
import schemas from './released/0.2/schemas.json' with { type: 'json' };

const ajv = new Ajv({ allowUnionTypes: true });

function expectReadable(name, text) {
  const stored = JSON.parse(text);
  ajv.validate(schemas[name], stored);
  expect([stored.version <= 2, ajv.errors], name).toEqual([true, null]);
}

scenario(
  'in mid-roll, release 0.2 can read all that is stored, and finds no mark that it would act on',
  { ...web({}, 8), config: { removal: { maxInFlight: 2, soak: '1m', maxAge: '1d' } } },
  async (stage) => {
    const { world, medic } = stage;
    await addJobs(world, 'web-2', 'web-3', 'web-7');
    await roll(stage);
    await medic.sweepUntil('two nodes have their turn', async () => (await cordoned(world)).join() === 'web-2,web-3');
    await medic.deliver(world.report('web-7'), world.report('web-8', {}, 'Node Healthy'));
    await medic.sweepFor(3);

    const read = new Set();
    const nodes = await world.api.list('nodes');
    const texts = [
      ...(await world.api.list('configmaps')).map(({ metadata, data }) => [metadata.name, data['ledger.json']]),
      ...nodes.flatMap(({ metadata }) => Object.entries(metadata.annotations ?? {})),
    ];
    for (const [name, text] of texts.filter(([each]) => each in schemas)) {
      expectReadable(name, text);
      read.add(name);
    }
    expect([...read]).toEqual(
      expect.arrayContaining(['ledger', 'history', 'node-medic/reports', 'node-medic/removal']),
    );

    // Release 0.2 takes a PreferNoSchedule taint for a person's, and holds a node whose mark has the value false.
    for (const name of ['web-2', 'web-3', 'web-4', 'web-8'])
      expect(await world.taintOn(name), name).toMatchObject({ value: 'false', effect: 'PreferNoSchedule' });
  },
);
