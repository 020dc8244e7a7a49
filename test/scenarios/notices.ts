import { describe, expect } from 'vitest';
import { AwsError } from '../../sandbox/aws/error.js';
import { HOUR } from '../../shared/basics/time.js';
import { scenario } from './scenario.js';

const config = { notices: true, removal: { maxInFlight: 2 } };
const told = (world) => world.sns.published.map(({ Message }) => JSON.parse(Message));
const titles = (world) => told(world).map(({ content }) => content.title);
const threads = (world) => new Set(told(world).map(({ metadata }) => metadata.threadId));

describe('notices', () => {
  scenario(
    'a roll is one thread, and a later removal is another',
    { config, groups: [{ name: 'web', size: 7 }] },
    async ({ world, medic, kubeCommand, terminated }) => {
      await kubeCommand('mark web-1 web-2 web-3 web-4 web-5 web-6 --reason upgrade --yes');
      await medic.sweepUntil('the roll ends', () => terminated().length === 6);
      expect([told(world).length, threads(world).size]).toEqual([6, 1]);
      expect(told(world)[0]).toEqual({
        version: '1.0',
        source: 'custom',
        content: {
          textType: 'client-markdown',
          title: 'sandbox: web-1 was terminated',
          description: expect.stringMatching(/group `web`.*\nNote: `upgrade`/s),
        },
        metadata: { threadId: expect.any(String), summary: 'sandbox: web-1 was terminated' },
      });
      await medic.deliver(world.report('web-7'));
      await medic.sweepFor(4);
      expect([told(world).length, threads(world).size]).toEqual([7, 2]);
    },
  );

  scenario("a reporter's text stays text", { config }, async ({ world, medic }) => {
    const message = '` <!channel> @here [click](https://a.example) <https://b.example|x> *bold* ~no~ &lt;\n# title "q"';
    await medic.deliver(world.report('web-1', { message, reason: '<@U1>' }, 'Node Unhealthy', '@everyone'));
    await medic.sweepFor(1);
    const { description } = told(world)[0].content;
    expect(description).not.toMatch(/[<>@[\]*~&]|:\/\/|\n#/);
    expect(description).toMatch(/Cause: `[^`]*U1[^`]*` from `[^`]*everyone`: `[^`]*channel[^`]*"q"`$/);
  });

  scenario(
    'a pause is told once, and its end in the same thread',
    { config },
    async ({ world, medic, kubeCommand }) => {
      await kubeCommand('pause web --for 1h --reason incident');
      await medic.sweepFor(3);
      await world.advance(HOUR);
      await medic.sweepFor(3);
      expect(titles(world)).toEqual(['sandbox: group web is paused', 'sandbox: the pause of group web has ended']);
      expect([threads(world).size, told(world)[0].content.description]).toEqual([
        1,
        expect.stringMatching(/until 20.*incident/s),
      ]);
    },
  );

  scenario('an outage is told once, and so is its end', { config }, async ({ world, medic }) => {
    for (const type of ['Node Unhealthy', 'Node Healthy']) {
      await medic.deliver(...['web-1', 'web-2', 'web-3'].map((node) => world.report(node, {}, type)));
      await medic.sweepFor(12);
    }
    expect(titles(world)).toEqual([
      'sandbox: the outage guard holds group web',
      'sandbox: the outage guard has lifted for group web',
    ]);
  });

  scenario(
    'a pause after failed replacements names the nodes and the causes',
    { config },
    async ({ world, medic, kubeCommand }) => {
      for (const node of ['web-1', 'web-2']) await world.taint(node);
      await medic.sweepFor(4);
      await world.taint('web-4');
      await medic.deliver(world.report('web-5'));
      await medic.sweepFor(2);
      const causes = /web-4 was marked \w+ after it joined; web-5 was reported .*MountFailing from acme.check/;
      expect(await world.statusOf('web-4')).toMatch(causes);
      expect(told(world).at(-1).content.description).toMatch(causes);
      expect((await kubeCommand('status -o json')).json.groups[0].failureCauses.join('; ')).toMatch(causes);
    },
  );

  scenario('a topic that refuses stops no removal', { config }, async ({ world, medic, terminated }) => {
    world.wire.intercept('sns:Publish', () => Promise.reject(new AwsError('AuthorizationError', 'no', 403)));
    await world.taint('web-1');
    await medic.reap();
    expect([terminated(), medic.logs.at(-1).text]).toEqual([['web-1'], 'Could not send notices']);
  });
});
