import { createServer } from 'node:http';
import { describe, expect, onTestFinished } from 'vitest';
import { poolsHandler } from '../../functions/pools/handler.js';
import { lambdaContext } from '../../sandbox/medic.js';
import { closeServer, listen, readBody } from '../../sandbox/net.js';
import { standing } from '../support/pools.js';
import { scenario } from './scenario.js';

const create = { instanceTypes: ['m7g.large'], subnets: ['subnet-0abc1234'] };
const created = (pool) => ({
  config: { pools: [{ name: 'batch', create, ...pool }] },
  groups: [
    { name: 'batch', size: 3 },
    { name: 'web', size: 1 },
  ],
});

/** Asks as CloudFormation does, which sends every property as text. */
async function askForSize(medic, ResourceProperties) {
  let answer;
  const server = createServer(async (request, response) => {
    answer = JSON.parse(await readBody(request));
    response.end();
  });
  onTestFinished(() => closeServer(server));
  const event = { RequestType: 'Update', ResourceProperties, ResponseURL: `http://127.0.0.1:${await listen(server)}` };
  await poolsHandler(medic.runtime('pools'))(event, lambdaContext('pools'));
  return answer;
}

describe('a created pool', () => {
  scenario('is deployed at its present size, or at its first', created({ onDemand: { max: 2 } }), async ({ medic }) => {
    const sizes = { Initial: '0', Min: '1', Max: '2' };
    expect(await askForSize(medic, { Group: 'batch', ...sizes })).toMatchObject({
      Status: 'SUCCESS',
      Data: { DesiredSize: 3, MaxSize: 3 },
    });
    expect((await askForSize(medic, { Group: 'new', ...sizes })).Data).toEqual({ DesiredSize: 1, MaxSize: 2 });
  });

  scenario(
    'gets a NoExecute taint only where it evicts nothing',
    created({ taints: ['only:NoExecute'] }),
    async ({ world, medic, group }) => {
      await world.addPod({ name: 'job', node: 'batch-1' });
      await medic.sweepFor(2);
      expect([await world.taintOn('batch-1', 'only'), group.nodegroup.taints, await standing(world)]).toEqual([
        undefined,
        [],
        ['NodeOccupied'],
      ]);
      await world.finishPod('job');
      await medic.sweepFor(2);
      expect(group.nodegroup.taints).toMatchObject([{ key: 'only', effect: 'NO_EXECUTE' }]);
    },
  );
});
