import { describe, expect } from 'vitest';
import { mark } from '../support/marks.js';
import { scenario } from './scenario.js';

describe('status', () => {
  const twoGroups = {
    groups: [
      { name: 'web', size: 3 },
      { name: 'ci', size: 3 },
    ],
  };

  scenario(
    'names its cluster, narrows to nodes and groups, and tells a script that a person is needed',
    twoGroups,
    async (stage) => {
      const { world, medic, command } = stage;
      for (const node of ['web-1', 'web-2']) {
        await world.addPod({ name: `on-${node}`, node });
        await world.taint(node);
      }
      await world.taint('ci-1', mark('reboot'));
      await medic.reap();
      const shown = async (flags) => {
        const { code, json } = await command(`status ${flags} -o json`);
        return [code, json.cluster, json.nodes.map(({ name }) => name)];
      };
      expect(await shown('--group web --check')).toEqual([0, 'sandbox', ['web-1', 'web-2']]);
      expect(await shown('node/web-2 ci-2 --check')).toEqual([0, 'sandbox', ['web-2']]);
      expect(await command('status --check')).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/A person is needed: RemedyNotAllowed on ci-1/),
      });
      expect(await command('status --group wbe')).toMatchObject({ code: 2, stderr: expect.stringMatching(/wbe/) });
    },
  );
});
