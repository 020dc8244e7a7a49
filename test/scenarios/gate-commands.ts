import { describe, expect } from 'vitest';
import { anAnswer, labelOf, setLabel } from '../support/gates.js';
import { mark, traces } from '../support/marks.js';
import { rebooting, sick } from '../support/reboots.js';
import { scenario } from './scenario.js';

const setting = rebooting({ gates: [{ name: 'logs', at: 'beforeRemedy' }] });
const OPEN = 'kubectl label node web-1 gates.node-medic/logs=open --overwrite';

describe('a gate, on the command line:', () => {
  scenario('status prints the command that opens it', setting, async ({ world, medic, kubeCommand }) => {
    await world.taint('web-1');
    await medic.reap();
    expect((await kubeCommand('status')).stdout).toMatch(new RegExp(`AwaitingGate[^]*^ *${OPEN}`, 'm'));
    expect((await kubeCommand('status -o json')).json.nodes).toMatchObject([{ reason: 'AwaitingGate', gate: 'logs' }]);
  });

  scenario('plan shows it, and goes on once the dump has the answer', setting, async ({ world, medic, command }) => {
    async function planned() {
      const items = (await world.cluster.list('nodes')).map((node) => ({ kind: 'Node', ...node }));
      const at = new Date(world.clock.now()).toISOString();
      const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
      return (await command(`plan --from - --at ${at} -o json`, { input })).json.nodes;
    }
    await world.taint('web-1');
    await setLabel(world, 'logs', 'open');
    expect(await planned()).toMatchObject([{ name: 'web-1', action: 'hold', reason: 'AwaitingGate', gate: 'logs' }]);
    await medic.sweepFor(1);
    await setLabel(world, 'logs', 'open');
    expect(await planned()).toMatchObject([{ name: 'web-1', action: 'terminate' }]);
  });

  scenario('explain says what an answer means', setting, async ({ world, command }) => {
    const input = JSON.stringify(anAnswer(world, 'logs', 'Failed', { message: 'disk full' }));
    const { id } = world.instanceOf('web-1');
    expect((await command('explain -', { input })).stdout).toContain(`${id}: acme.owner answers gate logs with failed`);
    expect((await command('explain - -o json', { input })).json).toEqual({
      reports: [],
      answer: { instanceId: id, source: 'acme.owner', gate: 'logs', state: 'failed', message: 'disk full' },
      ignored: null,
    });
  });

  scenario('uninstall takes its label off, and says so', setting, async ({ world, medic, command }) => {
    await world.taint('web-1');
    await medic.reap();
    expect((await command('uninstall -o json')).json.changes).toContainEqual(
      expect.stringMatching(/web-1: .*gates' labels/),
    );
    expect([await labelOf(world, 'logs'), await traces(world, 'web-1')]).toEqual([undefined, ['node-medic/bad']]);
  });
});

describe('the softened mark of a reboot', () => {
  scenario('comes off with uninstall if it is ours, and the cordon stays', rebooting(), async (stage) => {
    const { world, medic, command } = stage;
    await medic.deliver(sick(world));
    await medic.sweepFor(2);
    expect(await world.taintOn('web-1')).toMatchObject({ effect: 'PreferNoSchedule' });
    await command('uninstall');
    expect(await traces(world, 'web-1')).toEqual(['cordon']);
  });

  scenario('comes off with unmark, and the cordon when the machine is back', rebooting(), async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await world.taint('web-1', mark('reboot'));
    await medic.sweepFor(2);
    expect(await world.taintOn('web-1')).toMatchObject({ value: 'reboot', effect: 'PreferNoSchedule' });
    await kubeCommand('unmark web-1');
    await medic.reap();
    expect([await world.taintOn('web-1'), await traces(world, 'web-1')]).toEqual([
      undefined,
      expect.arrayContaining(['cordon']),
    ]);
    await medic.sweepUntil('it is released', async () => (await traces(world, 'web-1')).length === 0, 8);
  });

  scenario("gives way to a person's new mark", rebooting(), async ({ world, medic, terminated }) => {
    await medic.deliver(sick(world));
    await medic.sweepFor(2);
    await world.taint('web-1', mark('replace'));
    await medic.sweepFor(2);
    expect(terminated()).toEqual(['web-1']);
  });
});
