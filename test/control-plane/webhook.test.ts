// These need the real API server, which alone calls webhooks. The built bundle answers it over HTTPS.

import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { serveAdmission } from '../../sandbox/bundles.js';
import { kubeconfigFor } from '../../sandbox/cluster/control-plane.js';
import { aPod, aWorkload } from '../../sandbox/cluster/objects.js';
import { pathOf } from '../../sandbox/cluster/routes.js';
import { base64, certificate, eventually } from '../../sandbox/net.js';
import { scenario } from '../scenarios/scenario.js';

const example = (name) => ({ config: parse(readFileSync(`docs/examples/${name}.yaml`, 'utf8')) });
const withRules = (...pods) => ({ config: { webhook: true, pods } });
const PROTECTION = 'cluster-autoscaler.kubernetes.io/safe-to-evict';
const toleratedKeys = ({ spec }) =>
  spec.tolerations.map(({ key }) => key).filter((key) => !key.includes('kubernetes.io'));
const ADDS = {
  labels: { team: 'ml' },
  annotations: { keep: 'yes' },
  tolerations: [{ key: 'ml-pod', operator: 'Exists' }],
};

/** Returns once the API server changes a pod like `probe`. */
async function startWebhook(world, probe = {}) {
  const webhook = await serveAdmission(world.config, 'secret');
  onTestFinished(webhook.close);
  const pod = aPod({ name: 'probe', ...probe });
  const admitted = async () => {
    const { metadata, spec } = await world.call('POST', `${pathOf('pods', pod.metadata.namespace)}?dryRun=All`, pod);
    return JSON.stringify([metadata.labels, metadata.annotations, spec]);
  };
  const plain = await admitted();
  await world.applyManifests(webhook.target);
  await eventually('the webhook is called', async () => (await admitted()) !== plain);
  return webhook;
}

describe('the webhook', () => {
  scenario(
    'only a pod of a labelled namespace lands on a tainted node',
    example('namespace-toleration'),
    async ({ world }) => {
      for (const name of await world.nodeNames()) await world.taint(name, 'ml-pod=true:NoSchedule');
      await world.addNamespace('research', { applyMLToleration: 'true' });
      await startWebhook(world, { namespace: 'research' });
      for (const namespace of ['research', 'default']) await world.addPod({ name: 'step', namespace });
      expect((await world.pod('step', 'research')).spec.nodeName).toMatch(/^web-/);
      expect((await world.pod('step')).status.conditions).toMatchObject([{ reason: 'Unschedulable' }]);
    },
  );

  scenario(
    'pipeline pods survive a drain',
    example('kubeflow-pipelines'),
    async ({ world, medic, disrupted, terminated }) => {
      const steps = { v1: { 'pipeline/runid': '1' }, v2: { 'pipelines.kubeflow.org/v2_component': 'true' }, other: {} };
      await startWebhook(world, { labels: steps.v1 });
      for (const [name, labels] of Object.entries(steps)) await world.addPod({ name, labels, node: 'web-1' });
      await world.taint('web-1', 'node-medic/bad=drain:NoSchedule');
      await medic.reap();
      expect([disrupted(), terminated()]).toEqual([['other'], []]);
      expect(await world.statusOf('web-1')).toContain(`default/v1 (${PROTECTION}=false), default/v2`);
    },
  );

  const pool = { name: 'web', match: { name: 'web' }, dedicated: true, exclusiveBy: 'team' };
  const joining = {
    name: 'join',
    podSelector: { matchLabels: { step: 'train' } },
    add: { nodeSelector: { 'node-medic/pool': 'web' } },
  };
  const labelling = {
    name: 'label',
    podSelector: { matchLabels: { app: 'vision' } },
    add: { labels: { step: 'train', team: 'a' } },
  };
  scenario(
    'rules build on each other, and the pod joins the pool that one selects',
    { config: { webhook: true, pools: [pool], pods: [labelling, joining] } },
    async ({ world }) => {
      await startWebhook(world, { pool: 'web' });
      const pod = await world.addPod({ name: 'step', labels: { app: 'vision' } });
      expect(toleratedKeys(pod)).toEqual(['node-medic/pool', 'node-medic/workload']);
    },
  );

  const needs = (key, adds) => ({
    name: key,
    podSelector: { matchLabels: { [key]: 'yes' } },
    add: { labels: Object.fromEntries(adds.map((each) => [each, 'yes'])) },
  });
  const patient = {
    key: 'node.kubernetes.io/unreachable',
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 30,
  };
  scenario(
    'admit, the webhook and the sweep agree, in any order of the rules, and tolerationSeconds comes first',
    withRules(
      { ...needs('d', []), add: { tolerations: [patient] } },
      needs('b', ['c']),
      needs('a', ['b', 'd']),
      needs('c', ['a']),
    ),
    async ({ world, medic, command }) => {
      const labels = { b: 'yes' };
      const outcome = ({ metadata, spec }) => [
        metadata.labels,
        spec.tolerations.find(({ key }) => key === patient.key),
      ];
      await world.addPod({ name: 'swept', labels });
      await medic.tendPools();
      await startWebhook(world, { labels });
      const hooked = await world.addPod({ name: 'hooked', labels });
      const offline = (await command('admit - -o json', { input: JSON.stringify(aPod({ name: 'x', labels })) })).json;
      for (const pod of [await world.pod('swept'), hooked, offline])
        expect(outcome(pod)).toEqual([{ a: 'yes', b: 'yes', c: 'yes', d: 'yes' }, patient]);
      await medic.tendPools();
      expect(world.wire.callsTo('patch pods')).toHaveLength(1);
    },
  );

  const requiring = (key, value) => ({
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }],
        },
      },
    },
  });
  scenario(
    'a default node selector is only for a pod with no wishes, and a pod joins by affinity or by its claim',
    {
      config: {
        webhook: true,
        pools: [{ name: 'web', match: { name: 'web' }, dedicated: true, onDemand: { max: 3 }, claims: {} }],
        pods: [{ name: 'default', add: { defaultNodeSelector: { tier: 'general' } } }],
      },
    },
    async ({ world }) => {
      await startWebhook(world);
      const specs = [{}, { nodeSelector: { 'node-medic/claim': 'a.default' } }, requiring('node-medic/pool', 'web')];
      const pods = await Promise.all(specs.map((spec, index) => world.addPod({ name: `p${index}`, spec })));
      expect(pods.map((pod) => [pod.spec.nodeSelector?.tier, toleratedKeys(pod)])).toEqual([
        ['general', []],
        [undefined, ['node-medic/pool', 'node-medic/workload']],
        [undefined, ['node-medic/pool']],
      ]);
    },
  );

  scenario(
    'daemonset-selector',
    withRules({ name: 'ssd', add: { ...ADDS, nodeSelector: { disk: 'ssd' } } }),
    async ({ world }) => {
      await startWebhook(world);
      await world.create('daemonsets', aWorkload({ name: 'agent' }));
      await world.until(
        'it runs everywhere',
        async () => (await world.podsOf('agent')).filter(({ spec }) => spec.nodeName).length === 3,
      );
      for (const { metadata, spec } of await world.podsOf('agent'))
        expect([metadata.labels.team, spec.nodeSelector]).toEqual(['ml', undefined]);
      expect((await world.addPod({ name: 'other' })).spec.nodeSelector).toEqual({ disk: 'ssd' });
    },
  );

  scenario('webhook-down', withRules({ name: 'ml', add: ADDS }), async ({ world, medic }) => {
    (await startWebhook(world)).close();
    expect(toleratedKeys(await world.addPod({ name: 'step' }))).toEqual([]);
    await world.until('it runs', async () => (await world.pod('step')).status.phase === 'Running');
    await medic.tendPools();
    const pod = await world.pod('step');
    expect([pod.metadata.labels, pod.metadata.annotations, toleratedKeys(pod)]).toEqual([
      ADDS.labels,
      ADDS.annotations,
      ['ml-pod'],
    ]);
  });

  scenario(
    'create-only',
    withRules({ name: 'ssd', add: { ...ADDS, nodeSelector: { disk: 'ssd' } } }),
    async ({ world }) => {
      await world.addPod({ name: 'old' });
      await startWebhook(world);
      const { metadata, spec } = await world.patch(pathOf('pods', 'default', 'old'), {
        metadata: { labels: { a: 'b' } },
      });
      expect([metadata.labels, spec.nodeSelector]).toEqual([{ a: 'b' }, undefined]);
    },
  );
});

scenario('a kubeconfig may hold a client certificate', {}, async ({ world, plane, kubeCommand }) => {
  const user = { 'client-certificate-data': base64(certificate.cert), 'client-key': 'key.pem' };
  await kubeCommand('mark web-1', {
    files: { kubeconfig: kubeconfigFor(plane.server, user), 'key.pem': certificate.key },
  });
  expect(await world.taintOn('web-1')).toMatchObject({ effect: 'NoSchedule' });
});
