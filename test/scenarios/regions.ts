import { expect } from 'vitest';
import { scenario } from './scenario.js';

const config = { webhook: true, pods: [{ name: 'all', add: { labels: { seen: 'true' } } }] };

scenario('doctor warns of a webhook in a Region that has no Function URLs', { config }, async ({ world, command }) => {
  async function findingsIn(region) {
    world.eks.cluster.arn = `arn:aws:eks:${region}:123456789012:cluster/sandbox`;
    return (await command('doctor -o json')).json.findings.filter(({ check }) => check === 'WebhookRegion');
  }
  expect(await findingsIn('eu-west-1')).toEqual([]);
  expect(await findingsIn('eu-central-2')).toMatchObject([{ fix: expect.stringContaining('webhook: false') }]);
});
