import { expect } from 'vitest';
import { ADMIN_TOKEN } from '../../sandbox/cluster/authenticator.js';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { eventually } from '../../sandbox/net.js';
import { findProgram } from '../../scripts/layers.mjs';
import { scenario } from '../scenarios/scenario.js';
import { cli, folderWith, outputOf } from '../support/cli.js';

scenario(
  'a 403 names the role to ask for, and each role is enough for its commands',
  { realTime: true },
  async (stage) => {
    const { world, medic, plane } = stage;
    const cwd = folderWith({
      ana: kubeconfigFor(plane.server, { token: ADMIN_TOKEN, as: 'ana' }),
      admin: kubeconfigFor(plane.server),
    });
    const asAna = (text) => cli(`${text} --kubeconfig ana`, { cwd });
    async function askFor(role, text) {
      const { code, stderr } = await asAna(text);
      expect([code, stderr]).toEqual([1, expect.stringContaining(`needs the ClusterRole ${role}`)]);
      const [, ...grant] = stderr.trim().split('\n').at(-1).trim().split(' ');
      await outputOf(findProgram('kubectl'), [...grant, '--kubeconfig', 'admin'], { cwd });
      await eventually('the role applies', async () => (await asAna(text)).code === 0);
    }
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-1');
    await medic.reap();

    await askFor('node-medic:viewer', 'status');
    await askFor('node-medic:operator', 'pause web');
    for (const text of ['status', 'mark web-2 web-3 --yes', 'unmark web-2 web-3', 'resume web'])
      expect(await asAna(text), text).toMatchObject({ code: 0, stderr: expect.not.stringContaining('warning') });
    for (const text of ['roll web --yes', 'roll --cancel web']) expect((await asAna(text)).code, text).toBe(0);
    expect((await asAna('wait --group web --timeout 1s')).stdout).toContain('Timed out');
  },
);
