import fc from 'fast-check';
import patcher from 'fast-json-patch';
import { describe, expect, it } from 'vitest';
import { admissionHandler } from '../../functions/admission/handler.js';
import { urlEvent } from '../../sandbox/bundles.js';
import { configFor } from '../../sandbox/clockwork.js';
import { aPod } from '../../sandbox/cluster/objects.js';

const POOLS = [{ name: 'gpu', match: { name: 'gpu' }, dedicated: true, exclusiveBy: 'team', namespaces: ['default'] }];
const RULE = { name: 'ml', add: { labels: { team: 'ml' }, nodeSelector: { disk: 'ssd' } } };

function webhook(input: object = { pods: [RULE] }) {
  const logs = [];
  const config = configFor({ webhook: true, pools: POOLS, ...input });
  const handler: any = admissionHandler({ config, secret: 'secret', log: (...line) => logs.push(line) });
  async function review(route, object, more = {}) {
    const request = { uid: '7', operation: 'CREATE', namespace: 'default', object, ...more };
    const { response } = JSON.parse((await handler(urlEvent(`/secret/${route}`, JSON.stringify({ request })))).body);
    expect(response).toMatchObject({ uid: '7', allowed: true });
    return response.patch ? JSON.parse(Buffer.from(response.patch, 'base64').toString()) : [];
  }
  return { handler, review, logs };
}

describe('the webhook', () => {
  it.each([
    ['/', '{}', 'POST', 404],
    ['/secreT/rules/ml', '{', 'POST', 404],
    ['/secret/rules/other', '{}', 'POST', 404],
    ['/secret/rules/ml', '', 'GET', 405],
    ['/secret/rules/ml', '{', 'POST', 400],
    ['/secret/rules/ml', 'null', 'POST', 400],
    ['/secret/rules/ml', '{"request": {}}', 'POST', 400],
    ['/secret/rules/ml', ' '.repeat(3 * 2 ** 20 + 1), 'POST', 413],
  ])('refuses a wrong request to %s: case %#', async (path, body, method, statusCode) => {
    const { handler, logs } = webhook();
    expect(await handler(urlEvent(path, body, method))).toMatchObject({ statusCode });
    expect(logs).toEqual([]);
  });

  it('allows a pod that it fails on, and logs nothing of it', async () => {
    const { review, logs } = webhook();
    expect(await review('rules/ml', { metadata: { name: 'private', ownerReferences: 'private' } })).toEqual([]);
    expect(logs).toEqual([[expect.any(String), { route: 'rules/ml', error: 'TypeError' }]]);
  });

  it('allows any JSON in place of the pod', async () => {
    const { review } = webhook();
    const shapes = fc.oneof(fc.jsonValue(), fc.record({ metadata: fc.jsonValue(), spec: fc.jsonValue() }));
    const isAllowed = async (pod) => void expect(await review('rules/ml', pod)).toBeInstanceOf(Array);
    await fc.assert(fc.asyncProperty(shapes, isAllowed), { seed: 1, numRuns: 200 });
  });

  it.each([
    ['an update', {}, { operation: 'UPDATE' }],
    ['kube-system', {}, { namespace: 'kube-system' }],
    ['a dry run', { dryRun: true }, {}],
  ])('has no patch for %s', async (_, config, request) => {
    expect(await webhook({ pods: [RULE], ...config }).review('rules/ml', aPod({ name: 'a' }), request)).toEqual([]);
  });

  it('lets a pod join a pool only from its namespaces, with one claim per namespace and label', async () => {
    const { review } = webhook();
    const join = (team, namespace = 'default') =>
      review('join', aPod({ pool: 'gpu', labels: { team } }), { namespace });
    const [{ value: tolerations }] = await join('a');
    expect(tolerations.map(({ key }) => key)).toEqual(['node-medic/pool', 'node-medic/workload']);
    expect(await join('a')).toEqual(await join('a'));
    expect(await join('b')).not.toEqual(await join('a'));
    expect(await join('a', 'other')).toEqual([]);
  });
});

describe('for generated pods and rules', () => {
  const key = fc.constantFrom('team', 'a.io/b', 'constructor', 'node-medic/pool');
  const value = fc.constantFrom('gpu', 'x', '');
  const map = fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
  const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
  const effect = fc.constantFrom(undefined, 'NoSchedule', 'NoExecute');
  const tolerations = fc.array(
    fc.oneof(
      fc.record({ key, value, effect }),
      fc.record({ key: fc.option(key, { nil: undefined }), operator: fc.constant('Exists'), effect }),
      fc.record({ key, effect: fc.constant('NoExecute'), tolerationSeconds: fc.nat(2) }),
    ),
    { maxLength: 3 },
  );
  const orNull = (arbitrary) => fc.option(arbitrary);
  const pods = some({
    metadata: some({
      labels: orNull(map),
      annotations: orNull(map),
      ownerReferences: fc.constant([{ kind: 'DaemonSet' }]),
    }),
    spec: some({ nodeSelector: orNull(map), tolerations: orNull(tolerations) }),
  });
  const ruleLists = fc.array(
    fc.record({
      podSelector: some({ matchLabels: fc.dictionary(key, value, { maxKeys: 1 }) }),
      add: some({ labels: map, annotations: map, nodeSelector: map, tolerations }),
    }),
    { maxLength: 4 },
  );

  function expectKept(before, after) {
    if (before === null) return;
    if (typeof before !== 'object') return expect(after).toBe(before);
    for (const [name, item] of Object.entries(before)) expectKept(item, after[name]);
  }

  it('each patch applies, only adds, and is empty the second time', async () => {
    let patched = 0;
    const holds = async (generated, list) => {
      const rules = list.map((rule, index) => ({ ...rule, name: `r${index}` }));
      const { review, logs } = webhook({ pods: rules });
      const routes = [...rules.map(({ name }) => `rules/${name}`), 'join'];
      const patches = [];
      let pod = JSON.parse(JSON.stringify(generated));
      // The API server calls the entries in turn, and once more if a later one has changed the pod.
      for (const route of [...routes, ...routes]) {
        const patch = await review(route, pod);
        const { newDocument } = patcher.applyPatch(pod, patch, true, false, false);
        expect(patch.filter(({ op }) => op !== 'add')).toEqual([]);
        expectKept(pod, newDocument);
        pod = newDocument;
        expect(await review(route, pod)).toEqual([]);
        patches.push(...patch);
      }
      const claims = (each) => each.spec?.tolerations?.filter((held) => held.key === 'node-medic/workload') ?? [];
      expect(claims(pod).length).toBeLessThanOrEqual(1);
      if (generated.metadata?.ownerReferences)
        expect(pod.spec?.nodeSelector ?? {}).toEqual(generated.spec?.nodeSelector ?? {});
      expect(logs).toEqual([]);
      patched += Number(patches.length > 0);
    };
    await fc.assert(fc.asyncProperty(pods, ruleLists, holds), { seed: 1, numRuns: 500 });
    expect(patched).toBeGreaterThan(200);
  });
});
