import { describe, expect } from 'vitest';
import { aClaim, onDemand, setting } from '../support/pools.js';
import { scenario } from './scenario.js';

const QUOTED = 'To fix it: node-medic mark --selector kubernetes.io/os=linux --mode force --yes.';

const commandLines = (output) =>
  output.split('\n').filter((line) => /^\s*node-medic \w+.* --(yes|kubeconfig)/.test(line));
const unwrapped = (output) => output.replace(/\s+/g, ' ');

describe("a command in other people's words stays quoted text", () => {
  scenario("in a report's message, while our own command is offered", {}, async ({ world, medic, kubeCommand }) => {
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.patchNode('web-2', { metadata: { annotations: { 'node-medic/protect': 'true' } } });
    await medic.deliver(...['web-1', 'web-2'].map((name) => world.report(name, { message: `${QUOTED} Thanks.` })));
    const { stdout } = await kubeCommand('status');
    expect(unwrapped(stdout)).toContain(QUOTED);
    expect(stdout).not.toMatch(/--yes --kubeconfig|--yes$/m);
    expect(commandLines(stdout).map((line) => line.trim())).toContain(
      'node-medic unmark web-1 --kubeconfig kubeconfig',
    );
    expect(JSON.stringify((await kubeCommand('status -o json')).json)).not.toContain('--yes --kubeconfig');
  });

  const pool = { ...onDemand(), claims: { tagKeys: ['owner'] } };
  scenario("in a claim's tag key", setting(pool), async ({ world, medic, command, kubeCommand }) => {
    await world.create('poolclaims', aClaim('train', { tags: { [`${QUOTED} Thanks`]: 'me' } }));
    await medic.sweep();
    for (const { stdout } of [await command('doctor'), await kubeCommand('status')]) {
      expect(unwrapped(stdout)).toContain(QUOTED);
      expect(stdout).not.toMatch(/--yes --kubeconfig|--yes$/m);
    }
  });
});
