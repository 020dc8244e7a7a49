import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { isWrite } from '../../sandbox/wire.js';
import { loadConfig } from '../../shared/config/load.js';
import { folderWith } from '../support/cli.js';
import { scenario } from './scenario.js';

const GPU = { cpu: '4', memory: '16Gi', pods: '110', 'nvidia.com/gpu': '1' };

/** Runs `init` in a folder with these files, and loads what it wrote. */
async function init({ kubeCommand, kubeUrl }, flags = '', files = {}) {
  const cwd = folderWith({ kubeconfig: kubeconfigFor(kubeUrl), ...files });
  const result = await kubeCommand(`init --cluster prod${flags}`, { cwd });
  const read = (name = 'node-medic.yaml') => readFileSync(join(cwd, name), 'utf8');
  return { ...result, read, load: async (name = 'node-medic.yaml') => (await loadConfig(join(cwd, name))).config };
}

describe('init', () => {
  scenario(
    'writes a short dry run that finds bad nodes, lists what would move, and changes nothing',
    {},
    async (stage) => {
      const { world } = stage;
      await world.addDeployment({ name: 'shop', replicas: 2 });
      await world.addPod({ name: 'job', node: 'web-1' });
      const { code, read, load } = await init(stage);
      expect([code, world.wire.calls.filter(isWrite)]).toEqual([0, []]);
      expect(await load()).toMatchObject({
        cluster: 'prod',
        dryRun: true,
        health: { stuckPods: { pods: 3 }, missingNodes: true, conditions: [{ type: 'Ready' }] },
        removal: { moveServices: false, karpenter: false, reboot: { enabled: false } },
      });
      expect(read().match(/^ +# {3}.*/gm)).toEqual(['  #   Deployment default/shop']);
      expect(read().split('\n').length).toBeLessThan(30);
    },
  );

  scenario(
    'adds the rules for the agents, the GPUs and the Karpenter that it finds',
    { groups: [{ name: 'gpu', size: 1, allocatable: GPU }], nodePools: [{ name: 'kp', size: 1 }] },
    async (stage) => {
      await stage.world.setCondition('gpu-1', 'KernelDeadlock', 'False');
      for (const type of ['KernelReady', 'AcceleratedHardwareReady'])
        await stage.world.setCondition('gpu-1', type, 'True');
      const { health, removal } = await (await init(stage)).load();
      const forGpus = (await loadConfig('docs/examples/gpu-faults.yaml')).config.health.conditions;
      expect(health.conditions).toMatchObject([
        { type: 'Ready' },
        { type: 'KernelDeadlock' },
        { type: 'KernelReady' },
        ...forGpus,
      ]);
      expect([removal.karpenter, removal.reboot.enabled]).toEqual([true, true]);
    },
  );

  scenario('overwrites no file, and writes another with --out', {}, async (stage) => {
    const files = { 'node-medic.yaml': 'mine: [' };
    const refused = await init(stage, '', files);
    expect([refused.code, refused.stderr, refused.read()]).toEqual([
      2,
      expect.stringMatching(/already exists.*--out/),
      'mine: [',
    ]);
    expect((await (await init(stage, ' --out new.yaml', files)).load('new.yaml')).dryRun).toBe(true);
  });
});

describe("kubectl's flags", () => {
  scenario('may come before the command', {}, async ({ command, kubeUrl }) => {
    const files = { status: kubeconfigFor(kubeUrl) };
    const { code, stdout } = await command('--kubeconfig status -n ml --output=text history', { files });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/history of .* is empty/)]);
  });
});
