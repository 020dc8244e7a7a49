import { describe, expect } from 'vitest';
import { parse } from 'yaml';
import { failure } from '../../sandbox/cluster/routes.js';
import { MINUTE } from '../../shared/basics/time.js';
import { breakNode } from '../support/stuck-pods.js';
import { scenario } from './scenario.js';

const FAULTS = {
  NotReady: ({ world }) => world.killKubelet('web-1'),
  PodsCannotStart: breakNode,
};

describe('with no rule', () => {
  for (const [reason, provoke] of Object.entries<any>(FAULTS)) {
    scenario(`status and doctor name a node that is ${reason}, and a setting that acts on it`, {}, async (stage) => {
      const { world, medic, command, kubeCommand } = stage;
      await world.applyManifests();
      await provoke(stage);
      await world.advance(11 * MINUTE);
      await medic.sweep();
      const unwatched = [{ node: 'web-1', group: 'web', reason }];
      expect((await kubeCommand('status -o json')).json.unwatched).toEqual(unwatched);
      const setting = (await kubeCommand('status')).stdout.trim().split('\n').at(-1).trim();
      expect(await command('doctor -o json')).toMatchObject({
        code: 0,
        json: { unwatched, findings: [{ check: 'UnwatchedNodes', fix: expect.stringContaining(setting) }] },
      });

      await world.reconfigure({ health: parse(setting) });
      await world.applyManifests();
      expect((await kubeCommand('status -o json')).json.unwatched).toEqual([]);
      await medic.sweep();
      expect((await world.eventsOn('web-1'))[0]).toMatch(/^Reported/);
    });
  }

  scenario("status leaves out a short fault, a marked node and a workload's own failure", {}, async (stage) => {
    const { world, kubeCommand } = stage;
    await breakNode(stage, 'SecretNotFound');
    await world.killKubelet('web-2');
    await world.taint('web-2');
    await world.advance(3 * MINUTE);
    await world.killKubelet('web-3');
    await world.advance(8 * MINUTE);
    expect((await kubeCommand('status -o json')).json.unwatched).toEqual([]);
  });

  scenario('status --check counts an unready node, unless it is asked about another', {}, async (stage) => {
    const { world, medic, kubeCommand } = stage;
    await world.killKubelet('web-1');
    await world.advance(11 * MINUTE);
    await medic.sweep();
    expect(await kubeCommand('status --check')).toMatchObject({ code: 1, stdout: expect.stringContaining('web-1') });
    expect(await kubeCommand('status web-2 --check -o json')).toMatchObject({ code: 0, json: { unwatched: [] } });
  });

  scenario('status names an unready node for someone who may not list pods', {}, async ({ world, kubeCommand }) => {
    await world.killKubelet('web-1');
    await world.advance(11 * MINUTE);
    world.wire.intercept('list pods', () => failure(403, 'Forbidden'));
    expect((await kubeCommand('status -o json')).json.unwatched).toEqual([
      { node: 'web-1', group: 'web', reason: 'NotReady' },
    ]);
  });
});
