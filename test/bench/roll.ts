import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { aPod } from '../../sandbox/cluster/objects.js';
import { SECOND } from '../../shared/basics/time.js';
import { CLI, outputOf } from '../support/cli.js';
import { rollTimes } from '../support/rolls.js';
import { median, report, spread, timed } from './figures.js';
import { inParallel, setStage } from './stage.js';

const SIZE = 1000;

/** The whole command, from the start of its process, with its preview. Each node runs one job. */
export async function roll() {
  const stage = await setStage({ controllers: false });
  const { world, plane } = stage;
  const { instances } = await stage.addGroup('web', SIZE);
  await inParallel(instances, ({ nodeName }) => world.create('pods', aPod({ name: `on-${nodeName}`, node: nodeName })));
  const cwd = mkdtempSync(join(tmpdir(), 'node-medic-'));
  writeFileSync(join(cwd, 'kubeconfig'), kubeconfigFor(plane.server));
  const run = (...words) => outputOf(process.execPath, [CLI, 'roll', ...words, '--kubeconfig', 'kubeconfig'], { cwd });
  const seconds = [];
  for (let round = 0; round < 3; round++) {
    seconds.push((await timed(() => run('web', '--yes'))) / SECOND);
    if (Object.keys(await rollTimes(world)).length !== SIZE) throw new Error('a node was not rolled');
    await run('--cancel');
  }
  report(
    '`roll` on 1,000 nodes',
    `${spread(seconds, 's')}, at a load of ${loadavg()[0].toFixed(1)}`,
    median(seconds) < 30,
  );
  rmSync(cwd, { recursive: true });
  await stage.close();
}
