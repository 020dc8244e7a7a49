import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { HOUR, MINUTE, SECOND } from '../../shared/basics/time.js';
import { TERMINATE } from '../support/faults.js';
import { gatesAsked, labelOf, questionsOf, setLabel } from '../support/gates.js';
import { mark, removal, traces } from '../support/marks.js';
import { rebooting, reboots, sick } from '../support/reboots.js';
import { scenario } from './scenario.js';

const kafka = { name: 'kafka', at: 'beforeEmptying' };
const logs = { name: 'logs', at: 'beforeRemedy' };
const dcgm = { name: 'dcgm', at: 'afterReboot' };
const gated = (...gates) => removal({ gates });

/** Runs a pod on web-1, marks the node and sweeps. */
async function remove({ world, medic }, value = 'drain', pod = {}) {
  await world.addPod({ name: 'broker', node: 'web-1', ...pod });
  await world.taint('web-1', mark(value));
  await medic.sweepFor(1);
}

async function answer({ world, medic }, gate, state) {
  await setLabel(world, gate, state);
  await medic.reap();
}

const reachGate = ({ world, medic }, gate) =>
  medic.sweepUntil(`${gate} is asked`, async () => (await labelOf(world, gate)) === 'waiting', 10);

describe('a gate', () => {
  scenario('holds the removal at its point, and is asked once', gated(kafka, logs), async (stage) => {
    const { world, medic, disrupted, terminated } = stage;
    await remove(stage);
    await medic.sweepFor(3);
    expect([await labelOf(world, 'kafka'), await labelOf(world, 'logs'), disrupted()]).toEqual([
      'waiting',
      undefined,
      [],
    ]);
    expect(questionsOf(world)).toMatchObject([
      { 'detail-type': 'Node Decision', detail: { name: 'web-1', action: 'hold', gate: 'kafka', dryRun: false } },
    ]);
    await answer(stage, 'kafka', 'open');
    await medic.sweepFor(3);
    expect([await labelOf(world, 'logs'), disrupted(), terminated()]).toEqual(['waiting', ['broker'], []]);
    await answer(stage, 'logs', 'open');
    expect([terminated(), gatesAsked(world)]).toEqual([['web-1'], ['kafka', 'logs']]);
  });

  scenario('is not opened by a label from before the question', gated(kafka), async (stage) => {
    await setLabel(stage.world, 'kafka', 'open');
    await remove(stage);
    expect([await labelOf(stage.world, 'kafka'), stage.disrupted()]).toEqual(['waiting', []]);
  });

  scenario('is not opened by a missing or misspelt label', gated(kafka), async (stage) => {
    const { world, disrupted } = stage;
    await remove(stage);
    await answer(stage, 'kafka', null);
    expect(await labelOf(world, 'kafka')).toBe('waiting');
    await answer(stage, 'kafka', 'opened');
    expect([await world.statusOf('web-1'), disrupted()]).toEqual([expect.stringContaining('says "opened"'), []]);
    expect(gatesAsked(world)).toEqual(['kafka']);
  });

  scenario(
    'is asked together with the others of its point, and all must open',
    gated(kafka, { ...kafka, name: 'db' }),
    async (stage) => {
      const { world, disrupted } = stage;
      await remove(stage);
      expect(gatesAsked(world)).toEqual(['kafka', 'db']);
      await answer(stage, 'kafka', 'open');
      expect(disrupted()).toEqual([]);
      await answer(stage, 'db', 'open');
      expect([disrupted(), gatesAsked(world)]).toEqual([['broker'], ['kafka', 'db']]);
    },
  );

  scenario('is announced later if the bus refuses the question', gated(kafka), async ({ world, medic }) => {
    const isQuestion = ({ action, input }) =>
      action === 'events:PutEvents' && JSON.stringify(input).includes('AwaitingGate');
    world.wire.intercept(isQuestion, () => Promise.reject(new AwsError('AccessDenied', 'not now', 403)));
    await world.taint('web-1');
    await expect(medic.reap()).rejects.toThrow('not now');
    await medic.sweepFor(2);
    expect(gatesAsked(world)).toEqual(['kafka']);
  });

  scenario('with watch is seen to open at once', removal({ gates: [kafka], watch: true }), async (stage) => {
    const { world, medic, disrupted } = stage;
    await world.addPod({ name: 'broker', node: 'web-1' });
    await world.taint('web-1', mark('drain'));
    let evictedSoon;
    world.after(20 * SECOND, () => setLabel(world, 'kafka', 'open'));
    world.after(23 * SECOND, () => (evictedSoon = disrupted()));
    await medic.reap();
    expect(evictedSoon).toEqual(['broker']);
  });

  scenario('keeps its node cordoned, though someone lifts the cordon', gated(kafka), async (stage) => {
    const { world, medic } = stage;
    await remove(stage);
    await world.patchNode('web-1', { spec: { unschedulable: null } });
    await medic.reap();
    expect([await traces(world, 'web-1'), gatesAsked(world)]).toEqual([expect.arrayContaining(['cordon']), ['kafka']]);
  });

  const pools = [{ name: 'web', match: { name: 'web' }, removal: { gates: [logs] } }];
  scenario('of a pool replaces the global ones', { config: { removal: { gates: [kafka] }, pools } }, async (stage) => {
    await remove(stage);
    await reachGate(stage, 'logs');
    expect(gatesAsked(stage.world)).toEqual(['logs']);
  });

  scenario('that leaves the configuration holds no more', gated(kafka), async (stage) => {
    await remove(stage);
    await stage.world.reconfigure({});
    await stage.medic.reap();
    expect(stage.disrupted()).toEqual(['broker']);
  });

  scenario(
    'holds a quarantine once, at its start',
    removal({ gates: [logs], quarantine: { for: '10m' } }),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await remove(stage, 'drain-quarantine');
      expect(world.instanceOf('web-1').state).toBe('InService');
      await answer(stage, 'logs', 'open');
      await medic.sweepUntil('the quarantine is over', () => terminated().length > 0, 15);
      expect(gatesAsked(world)).toEqual(['logs']);
    },
  );

  scenario('loses its label when the node is released', gated(kafka, logs), async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await remove(stage);
    await answer(stage, 'kafka', 'open');
    await reachGate(stage, 'logs');
    await kubeCommand('unmark web-1');
    await medic.reap();
    expect([await labelOf(world, 'kafka'), await labelOf(world, 'logs'), await traces(world, 'web-1')]).toEqual([
      undefined,
      undefined,
      [],
    ]);
  });
});

describe('a gate before the emptying', () => {
  scenario('is asked only in a slot, which the node then keeps', gated(kafka), async (stage) => {
    const { world, medic, terminated } = stage;
    await remove(stage);
    await world.taint('web-2');
    await medic.sweepFor(5);
    expect([await labelOf(world, 'kafka', 'web-2'), await world.statusOf('web-2'), terminated()]).toEqual([
      undefined,
      expect.stringMatching(/^MaxInFlight/),
      [],
    ]);
  });

  for (const mode of ['surge', 'rotate']) {
    scenario(`is asked in ${mode} only when the replacement is Ready`, gated(kafka), async (stage) => {
      const { world, group } = stage;
      group.bootTime = 4 * MINUTE;
      await remove(stage, mode);
      await reachGate(stage, 'kafka');
      expect([await world.readyNodes(), stage.disrupted()]).toEqual([expect.arrayContaining(['web-4']), []]);
    });
  }

  scenario('is asked again after the node has lost its slot', gated(kafka, logs), async (stage) => {
    const { world, medic, terminated } = stage;
    const protect = (value) => world.patchNode('web-1', { metadata: { annotations: { 'node-medic/protect': value } } });
    await remove(stage);
    await answer(stage, 'kafka', 'open');
    await protect('true');
    await medic.sweepFor(1);
    await protect(null);
    await medic.sweepFor(1);
    expect([await labelOf(world, 'kafka'), terminated()]).toEqual(['waiting', []]);
    expect(gatesAsked(world).filter((name) => name === 'kafka')).toHaveLength(2);
  });
});

describe("the owner's own pod, which lands while the gate before the remedy is closed,", () => {
  for (const mode of ['drain', 'wait']) {
    scenario(
      `is left alone in ${mode}, and the gate is not asked again`,
      removal({ gates: [logs], onTimeout: 'escalate' }),
      async (stage) => {
        const { world, medic, disrupted, terminated } = stage;
        await world.taint('web-1', mark(mode));
        await reachGate(stage, 'logs');
        await world.advance(30 * MINUTE);
        await world.addPod({ name: 'collector', node: 'web-1', toleratesAll: true });
        await medic.sweepFor(2);
        await world.finishPod('collector');
        await answer(stage, 'logs', 'open');
        expect([disrupted(), gatesAsked(world), terminated()]).toEqual([[], ['logs'], ['web-1']]);
      },
    );
  }
});

describe('a gate with a podSelector', () => {
  for (const gate of [kafka, logs, dcgm]) {
    for (const [app, asked] of [
      ['kafka', [gate.name]],
      ['other', []],
    ]) {
      const setting = rebooting({ gates: [{ ...gate, podSelector: { matchLabels: { app: 'kafka' } } }] });
      scenario(`at ${gate.at} is ${asked.length ? '' : 'not '}asked about a pod of ${app}`, setting, async (stage) => {
        await remove(stage, 'drain-reboot', { labels: { app } });
        await stage.medic.sweepFor(8);
        expect(gatesAsked(stage.world)).toEqual(asked);
      });
    }
  }
});

describe('a gate that does not open', () => {
  scenario(
    'raises the alarm on failed, whatever onTimeout says, until it is opened',
    gated({ ...kafka, onTimeout: 'continue' }),
    async (stage) => {
      const { world, medic, disrupted } = stage;
      await remove(stage);
      expect(medic.metric('OverdueNodes')).toBe(0);
      await answer(stage, 'kafka', 'failed');
      expect(medic.metric('OverdueNodes')).toBe(1);
      await world.advance(2 * HOUR);
      await medic.reap();
      expect([await world.statusOf('web-1'), disrupted()]).toEqual([expect.stringMatching(/^GateFailed/), []]);
      await answer(stage, 'kafka', 'open');
      expect([disrupted(), medic.metric('OverdueNodes')]).toEqual([['broker'], 0]);
    },
  );

  for (const [onTimeout, evicted] of [
    ['hold', []],
    ['continue', ['broker']],
  ]) {
    const setting = removal({ gates: [{ ...kafka, onTimeout }], onTimeout: 'escalate' });
    scenario(`within an hour obeys its own onTimeout: ${onTimeout}`, setting, async (stage) => {
      const { world, medic, disrupted } = stage;
      await remove(stage);
      await world.advance(57 * MINUTE);
      await medic.reap();
      expect([disrupted(), medic.metric('OverdueNodes')]).toEqual([[], 0]);
      await world.advance(3 * MINUTE);
      await medic.reap();
      expect([disrupted(), medic.metric('OverdueNodes')]).toEqual([evicted, 1 - evicted.length]);
    });
  }

  for (const mode of ['drain', 'surge']) {
    scenario(
      `takes no time from drainTimeout in ${mode}`,
      removal({ gates: [kafka], onTimeout: 'escalate' }),
      async (stage) => {
        const { world, medic } = stage;
        await world.addBudget('broker', 'broker', 1);
        await remove(stage, mode, { labels: { app: 'broker' } });
        await reachGate(stage, 'kafka');
        await world.advance(40 * MINUTE);
        await answer(stage, 'kafka', 'open');
        await medic.sweepFor(5);
        expect(await world.statusOf('web-1')).toMatch(/^EvictionRefused/);
      },
    );
  }

  const impatient = removal({ gates: [kafka], waitTimeout: '20m', onTimeout: 'escalate' });
  scenario("takes no time from a rotation's waitTimeout", impatient, async (stage) => {
    const { world, medic, disrupted } = stage;
    await remove(stage, 'rotate');
    await reachGate(stage, 'kafka');
    await world.advance(40 * MINUTE);
    await answer(stage, 'kafka', 'open');
    await medic.sweepFor(2);
    expect([await world.statusOf('web-1'), disrupted()]).toEqual([expect.stringMatching(/^PodsRunning/), []]);
  });
});

describe('all gates are skipped', () => {
  const setting = {
    config: { removal: { gates: [kafka, logs] }, health: { drainOnScaleIn: true } },
    groups: [{ name: 'web', size: 1, managed: false }],
  };
  const causes = {
    'a Spot warning': ({ world, medic }) => medic.deliver(world.spotWarning('web-1')),
    "a person's force": ({ world }) => world.taint('web-1', mark('force')),
    'a scale-in': ({ group }) => Object.assign(group, { desired: 0 }),
  };
  for (const [cause, happen] of Object.entries<any>(causes)) {
    scenario(`for ${cause}, also when one has failed`, setting, async (stage) => {
      const { world, medic, disrupted } = stage;
      await remove(stage);
      await answer(stage, 'kafka', 'failed');
      await happen(stage);
      await medic.sweepUntil('the node is gone', async () => !(await world.node('web-1')), 5);
      expect([disrupted(), gatesAsked(world)]).toEqual([['broker'], ['kafka']]);
    });
  }

  const pools = [{ name: 'web', match: { name: 'web' }, onDemand: { max: 3, idleTimeout: '1m' } }];
  scenario('for an idle node', { config: { removal: { gates: [kafka, logs] }, pools } }, async (stage) => {
    await stage.medic.sweepUntil('an idle node goes', () => stage.terminated().length > 0, 20);
    expect(gatesAsked(stage.world)).toEqual([]);
  });

  const harsh = { config: { removal: { gates: [kafka] }, health: { maxMode: 'force' } } };
  scenario("but not for a checker's force", harsh, async ({ world, medic, disrupted }) => {
    await world.addPod({ name: 'broker', node: 'web-1' });
    await medic.deliver(world.report('web-1', { mode: 'force' }));
    await medic.sweepFor(2);
    expect([gatesAsked(world), disrupted()]).toEqual([['kafka'], []]);
  });
});

describe('a gate after a reboot', () => {
  const setting = rebooting({ gates: [dcgm] });
  const byReport = async (stage) => {
    await stage.medic.deliver(sick(stage.world));
    await reachGate(stage, 'dcgm');
  };
  const byPerson = async (stage) => {
    await stage.world.taint('web-1', mark('reboot'));
    await reachGate(stage, 'dcgm');
  };

  scenario(
    'is asked after each reboot, when the GPUs are back, and takes no time from reboot.timeout',
    setting,
    async (stage) => {
      const { world, medic, terminated } = stage;
      for (const count of [1, 2]) {
        await byReport(stage);
        expect((await world.node('web-1')).status.allocatable['nvidia.com/gpu']).toBe('1');
        await world.advance(40 * MINUTE);
        await medic.reap();
        expect(await traces(world, 'web-1')).toContain('cordon');
        await answer(stage, 'dcgm', 'open');
        expect([reboots(world), gatesAsked(world).length, terminated()]).toEqual([count, count, []]);
        expect([await traces(world, 'web-1'), await labelOf(world, 'dcgm')]).toEqual([[], undefined]);
        await world.advance(MINUTE);
      }
    },
  );

  scenario('that fails has a reported node replaced', setting, async (stage) => {
    await byReport(stage);
    await answer(stage, 'dcgm', 'failed');
    expect(stage.terminated()).toEqual(['web-1']);
    expect(await stage.world.statusOf('web-1')).toContain('gate dcgm has failed');
  });

  scenario(
    'that fails and then opens, before the node is replaced, brings no second reboot',
    rebooting({ gates: [dcgm], onTimeout: 'escalate' }),
    async (stage) => {
      const { world, medic, terminated } = stage;
      await byPerson(stage);
      world.wire.intercept(TERMINATE, () => Promise.reject(new AwsError('AccessDenied', 'not now', 403)));
      await expect(answer(stage, 'dcgm', 'failed')).rejects.toThrow('not now');
      await answer(stage, 'dcgm', 'open');
      await medic.sweepFor(2);
      expect([reboots(world), terminated(), await traces(world, 'web-1')]).toEqual([1, [], []]);
    },
  );

  scenario("that fails holds a person's node, and raises the alarm", setting, async (stage) => {
    const { world, medic, terminated } = stage;
    await byPerson(stage);
    await answer(stage, 'dcgm', 'failed');
    await medic.sweepFor(2);
    expect([terminated(), medic.metric('OverdueNodes')]).toEqual([[], 1]);
    expect(await traces(world, 'web-1')).toContain('cordon');
  });

  scenario('that opens does not overrule a fault', setting, async (stage) => {
    const { world, medic } = stage;
    await byReport(stage);
    await medic.deliver(world.report('web-1', { remedy: 'reboot' }, 'Node Unhealthy', 'acme.ecc'));
    await answer(stage, 'dcgm', 'open');
    expect(await world.statusOf('web-1')).toMatch(/^Rebooting: .*stays cordoned/);
  });

  scenario("is skipped for a person's force", setting, async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await byPerson(stage);
    await kubeCommand('mark web-1 --mode force --yes');
    await medic.reap();
    expect([reboots(world), await traces(world, 'web-1')]).toEqual([1, []]);
  });

  scenario('still times out if the node dies meanwhile', setting, async (stage) => {
    const { world, medic } = stage;
    await byReport(stage);
    await world.killKubelet('web-1');
    await world.advance(2 * HOUR);
    await medic.reap();
    expect([await world.statusOf('web-1'), medic.metric('OverdueNodes')]).toEqual([
      expect.stringMatching(/^GateTimeout/),
      1,
    ]);
  });

  scenario('does not keep a dead node whose mark is off', setting, async (stage) => {
    const { world, medic } = stage;
    await byPerson(stage);
    await world.killKubelet('web-1');
    await world.advance(HOUR);
    await world.untaint('web-1');
    await medic.sweepFor(2);
    expect(await traces(world, 'web-1')).toEqual([]);
  });
});
