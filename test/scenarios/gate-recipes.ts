// The recipes of docs/gates.md, each as it is printed there.
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { delimiter, join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { ADMIN_TOKEN } from '../../sandbox/cluster/authenticator.js';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { findProgram } from '../../scripts/layers.mjs';
import { timestamp } from '../../shared/basics/time.js';
import { shellCommand } from '../../shared/names/commands.js';
import { folderWith, outputOf, ROOT } from '../support/cli.js';
import { labelOf } from '../support/gates.js';
import { mark, traces } from '../support/marks.js';
import { GPU, sick } from '../support/reboots.js';
import { terminalFor } from './advice/terminal.js';
import { isReal, scenario } from './scenario.js';

/** The code blocks of one section, by what follows their opening fence. */
function recipe(title): Record<string, string> {
  const section = readFileSync('docs/gates.md', 'utf8')
    .split(/^## /m)
    .find((text) => text.startsWith(title));
  return Object.fromEntries([...section.matchAll(/^```(.+)\n([^`]*)```$/gm)].map(([, info, text]) => [info, text]));
}

/** The part of EventBridge's patterns that the recipe uses. */
const fits = (pattern, event) =>
  Object.entries<any>(pattern).every(([key, wanted]) =>
    Array.isArray(wanted) ? wanted.includes(event[key]) : fits(wanted, event[key]),
  );

/** Runs a pod's command with its service account's rights, and with a `check-gpus` that exits as given. */
function runPod({ world, plane }, { metadata, spec }, exitCode) {
  const user = { token: ADMIN_TOKEN, as: `system:serviceaccount:${metadata.namespace}:${spec.serviceAccountName}` };
  const programs = {
    kubectl: `exec ${shellCommand(findProgram('kubectl'))} --kubeconfig kubeconfig "$@"`,
    'check-gpus': `exit ${exitCode}`,
    sleep: 'exit 0',
  };
  const scripts = Object.entries(programs).map(([name, line]) => [name, `#!/bin/sh\n${line}\n`]);
  const cwd = folderWith({ ...Object.fromEntries(scripts), kubeconfig: kubeconfigFor(plane.server, user) });
  for (const [name] of scripts) chmodSync(join(cwd, name), 0o755);
  const [{ command, env }] = spec.containers;
  const fields = env.map(({ name, valueFrom }) => [
    name,
    { 'spec.nodeName': spec.nodeName }[valueFrom.fieldRef.fieldPath],
  ]);
  const variables = { ...Object.fromEntries(fields), PATH: [cwd, process.env.PATH].join(delimiter) };
  return world.timeline.standStill(outputOf(command[0], command.slice(1), { cwd, env: variables }));
}

// These two need kubectl, and so the real control plane.
if (isReal)
  describe('the recipe with kubectl', () => {
    const approval = recipe('Approval by a person');
    scenario('lets a person find a node and approve its removal', { config: parse(approval.yaml) }, async (stage) => {
      const { world, medic, terminated } = stage;
      const { paste, follow } = terminalFor(stage);
      const [find, approve] = approval.sh.trim().split('\n');
      await world.taint('web-1');
      await medic.sweepFor(2);
      expect([(await paste(find)).match(/web-\d/g), terminated()]).toEqual([['web-1'], []]);
      await paste(approve);
      await medic.reap();
      expect(terminated()).toEqual(['web-1']);

      await world.taint('web-2');
      await medic.sweepUntil('the next node is asked about', () => labelOf(world, 'approval', 'web-2'), 8);
      await follow(await paste('node-medic status --cluster sandbox'), 'kubectl label');
      await medic.reap();
      expect(terminated()).toEqual(['web-1', 'web-2']);
    });

    const check = recipe('A DaemonSet');
    const setting = { config: parse(check.yaml), groups: [{ name: 'web', size: 3, allocatable: GPU }] };
    for (const [exitCode, outcome] of ['returns a good node', 'has a bad node replaced'].entries()) {
      scenario(`runs a DaemonSet's check on the rebooted node alone, and ${outcome}`, setting, async (stage) => {
        const { world, medic, terminated } = stage;
        await terminalFor(stage, { 'check.yaml': check['yaml manifests'] }).paste('kubectl apply -f check.yaml');
        await medic.deliver(sick(world));
        await medic.sweepUntil('the gate is asked', () => labelOf(world, 'gpu-check'), 10);
        await world.until('the check runs', async () => (await world.readyPodsOf('gpu-check')).length > 0);
        const pods = await world.podsOf('gpu-check');
        expect(pods.map(({ spec }) => spec.nodeName)).toEqual(['web-1']);
        await runPod(stage, pods[0], exitCode);
        await world.until('its pod goes', async () => (await world.readyPodsOf('gpu-check')).length === 0);
        await medic.reap();
        expect([terminated(), (await traces(world, 'web-1')).includes('cordon')]).toEqual(
          exitCode ? [['web-1'], true] : [[], false],
        );
      });
    }
  });

describe('the recipe with a Lambda', () => {
  const { yaml, json, 'json pattern': pattern } = recipe('A Lambda');
  const { message } = JSON.parse(json).detail;

  for (const [status, outcome] of [
    [200, 'opens the gate'],
    [409, 'fails the gate'],
  ] as const) {
    scenario(`${outcome} when the team's service says ${status}`, { config: parse(yaml) }, async (stage) => {
      const { world, medic, awsUrl, disrupted } = stage;
      const service = createServer(({ url }, response) =>
        response.writeHead(url === '/web-1' ? status : 404).end(message),
      );
      await new Promise<void>((resolve) => service.listen(0, '127.0.0.1', resolve));
      onTestFinished(() => void service.close());
      await world.addPod({ name: 'broker', node: 'web-1', labels: { app: 'kafka' } });
      await world.taint('web-1', mark('drain'));
      await medic.sweepFor(2);

      const questions = world.bus.published.filter((event) => fits(JSON.parse(pattern), event));
      expect(questions).toHaveLength(1);
      const invoke = `import('./docs/examples/gate-owner.ts').then(({ handler }) => handler(${JSON.stringify(questions[0])}))`;
      const env = {
        CHECK_URL: `http://127.0.0.1:${(service.address() as any).port}`,
        AWS_ENDPOINT_URL: awsUrl,
      };
      await world.timeline.standStill(
        outputOf(process.execPath, ['--import', 'tsx', '-e', invoke], { cwd: ROOT, env }),
      );
      const answer = world.bus.published.at(-1);
      await medic.deliver({ ...answer, time: timestamp(world.clock.now()) });
      await medic.reap();
      expect(disrupted()).toEqual(status === 200 ? ['broker'] : []);
      if (status !== 200)
        expect([answer, await world.statusOf('web-1')]).toEqual([JSON.parse(json), expect.stringContaining(message)]);
    });
  }
});
