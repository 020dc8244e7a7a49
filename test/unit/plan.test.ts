import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { aCondition, aNode, aPod } from '../../sandbox/cluster/objects.js';
import { cli } from '../support/cli.js';

const NOW = '2030-01-01T12:00:00Z';
const ago = (minutes) => new Date(Date.parse(NOW) - minutes * 60_000).toISOString();
const BAD = 'node-medic/bad=:NoSchedule';
const listOf = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
const marked = (name, more = {}) => aNode({ name, taints: [BAD], ...more });
function podOn(node, { metadata, ...more }: any = {}) {
  const pod = aPod({ name: `on-${node}`, node, status: { phase: 'Running' }, ...more });
  return { ...pod, metadata: { ...pod.metadata, creationTimestamp: ago(60), ...metadata } };
}

async function plan(items, config: object = { removal: { maxInFlight: '100%' } }) {
  const files = { dump: listOf(...items), 'node-medic.yaml': config };
  const { json } = await cli(`plan --from dump --at ${NOW} -o json`, { files });
  return Object.fromEntries(json.nodes.map(({ name, action, reason }) => [name, `${action} ${reason}`]));
}

describe('plan', () => {
  it('knows which taints are marks, and which mode each asks for', async () => {
    const taints = {
      plain: BAD,
      capitals: 'node-medic/bad=DRAIN:NoSchedule',
      surge: 'node-medic/bad=surge:PreferNoSchedule',
      other: 'node-medic/bad=true:NoSchedule',
      escalator: 'atlassian.com/escalator-force=drain:NoSchedule',
      'scale-down': 'atlassian.com/escalator=1:NoSchedule',
    };
    const items = Object.entries(taints).flatMap(([name, taint]) => [aNode({ name, taints: [taint] }), podOn(name)]);
    expect(await plan(items)).toEqual({
      plain: 'wait PodsRunning',
      capitals: 'drain Draining',
      surge: 'surge AwaitingReplacement',
      other: 'wait PodsRunning',
      escalator: 'wait PodsRunning',
    });
  });

  it('knows which pods count as running', async () => {
    const initRan = { phase: 'Pending', initContainerStatuses: [{ state: { terminated: {} } }] };
    const pods = {
      daemon: [{ owner: 'DaemonSet' }, false],
      mirror: [{ owner: null, annotations: { 'kubernetes.io/config.mirror': 'x' } }, false],
      failed: [{ status: { phase: 'Failed' } }, false],
      overdue: [{ metadata: { deletionTimestamp: ago(2) } }, false],
      stuck: [{ status: { phase: 'Pending' } }, false],
      exiting: [{ metadata: { deletionTimestamp: ago(0.5) } }, true],
      starting: [{ status: { phase: 'Pending' }, metadata: { creationTimestamp: ago(4) } }, true],
      initialising: [{ status: initRan }, true],
    };
    const result = await plan(Object.entries(pods).flatMap(([name, [pod]]) => [marked(name), podOn(name, pod)]));
    for (const [name, [, counts]] of Object.entries(pods))
      expect(result[name], name).toBe(counts ? 'wait PodsRunning' : 'terminate Empty');
  });

  it('skips nodes that are never ours, and holds protected ones', async () => {
    expect(
      await plan([
        marked('fargate', { spec: { providerID: 'aws:///us-east-1a/abc/fargate-ip-10-0-0-1' } }),
        marked('hybrid', { spec: { providerID: 'eks-hybrid:///us-east-1/prod/n' } }),
        marked('karpenter', { labels: { 'karpenter.sh/nodepool': 'default' } }),
        marked('new', { spec: { providerID: '' } }),
        marked('leaving', { taints: [BAD, 'ToBeDeletedByClusterAutoscaler=1:NoSchedule'] }),
        marked('protected', { annotations: { 'node-medic/protect': '' } }),
        marked('no-delete', { annotations: { 'atlassian.com/no-delete': 'true' } }),
        marked('unprotected', { annotations: { 'node-medic/protect': 'false' } }),
      ]),
    ).toEqual({
      fargate: 'skip OtherManager',
      hybrid: 'skip OtherManager',
      karpenter: 'skip OtherManager',
      new: 'skip NoInstanceId',
      leaving: 'skip AutoscalerDeleting',
      protected: 'hold NodeProtected',
      'no-delete': 'hold NodeProtected',
      unprotected: 'terminate Empty',
    });
  });

  it('paces each labelled group by itself, empty nodes first', async () => {
    const member = (name, key) =>
      marked(name, { labels: { [key]: name[0] }, taints: ['node-medic/bad=drain:NoSchedule'] });
    const [managed, eksctl] = ['eks.amazonaws.com/nodegroup', 'alpha.eksctl.io/nodegroup-name'];
    expect(await plan([member('a1', managed), podOn('a1'), member('a2', managed), member('b1', eksctl)], {})).toEqual({
      a1: 'hold MaxInFlight',
      a2: 'terminate Empty',
      b1: 'terminate Empty',
    });
  });

  it('marks a node whose condition has lasted', async () => {
    const sick = (name, minutes) =>
      aNode({ name, conditions: [aCondition('Ready', 'False', Date.parse(ago(minutes)))] });
    const health = { conditions: [{ type: 'Ready', status: [false] }] };
    expect(await plan([sick('long', 11), sick('brief', 9)], { health })).toEqual({ long: 'mark Reported' });
  });

  it('reads YAML from stdin as it reads JSON from a file', async () => {
    const dump = listOf(marked('web-1'), podOn('web-1'));
    const [piped, saved] = [
      await cli('plan --from -', { input: stringify(dump) }),
      await cli('plan --from f', { files: { f: dump } }),
    ];
    expect(piped).toEqual(saved);
    expect(piped.stdout).toContain('Waiting for 1 pod to end: default/on-web-1.');
  });

  it('does not break the command that it offers over two lines', async () => {
    const { stdout } = await cli('plan --from f', { files: { f: listOf(marked('web-1'), podOn('web-1')) } });
    expect(stdout).toContain('\n    node-medic mark web-1 --mode drain\n');
  });

  it('says when a mark names no mode, and when maxMode is in the way', async () => {
    const f = listOf(aNode({ name: 'a', taints: ['node-medic/bad=drian:NoSchedule'] }), podOn('a'));
    const files = { f, 'node-medic.yaml': { removal: { maxMode: 'wait' } } };
    const [{ message }] = parse((await cli('plan --from f -o yaml', { files })).stdout).nodes;
    expect(message).toMatch(/"drian" is no mode.* raise removal.maxMode from wait, then: /);
  });

  it('warns of a dump with no pods', async () => {
    const { code, stderr } = await cli('plan --from f', { files: { f: listOf(marked('web-1')) } });
    expect([code, stderr]).toEqual([0, expect.stringContaining('holds no pods, so every node looks empty')]);
  });

  it.each([
    ['plan --from missing', '', 'missing: no such file'],
    ['plan --from f', '', 'f: is empty'],
    ['plan --from f', 'NAME STATUS\nweb-1 Ready', 'f:1:1: top level: is not a Kubernetes object'],
    [
      'plan --from f',
      'items:\n- kind: Node\n  metadata: {name: a}\n  spec: {taints: 1}',
      'f:4:10: items[0].spec.taints',
    ],
    ['plan --from f', { ...listOf(), metadata: { continue: 'abc' } }, 'one page of a longer list'],
    ['plan --from f', listOf({ ...podOn('a'), kind: 'pod' }), 'items[0].kind: must be a kind as Kubernetes spells it'],
    ['plan --from f', 'a: b\n\tc: d', 'not valid YAML or JSON'],
    ['explain f', '', 'f: top level: is empty'],
    ['plan --from f --at noon', listOf(), '--at noon: must be a time'],
    ['plan', '', "required option '--from <file>'"],
  ])('exits 2 on bad input: case %#', async (command, f, cause) => {
    const { code, stdout, stderr } = await cli(command, { files: { f } });
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringContaining(cause)]);
    expect(stderr).not.toMatch(/^\s+at /m);
  });
});
