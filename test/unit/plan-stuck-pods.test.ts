import { describe, expect, it } from 'vitest';
import { aNode, aPod, aVolume } from '../../sandbox/cluster/objects.js';
import { cli } from '../support/cli.js';

const NOW = '2030-01-01T12:00:00Z';
const ago = (minutes) => new Date(Date.parse(NOW) - minutes * 60_000).toISOString();
const TIMED_OUT = 'MountVolume.MountDevice failed for volume "data" : rpc error: code = DeadlineExceeded';

function podWithClaim(name, node, age, status) {
  const pod: any = aPod({ name, node, ownerName: name, volume: name, status });
  Object.assign(pod.metadata, { uid: name, creationTimestamp: ago(age) });
  return [pod, { kind: 'PersistentVolumeClaim', ...aVolume(name, { storageClass: 'ebs' }).claim }];
}

const running = (name, node, age) =>
  podWithClaim(name, node, age, {
    phase: 'Running',
    containerStatuses: [{ state: { running: { startedAt: ago(age) } } }],
  });

const stuck = (name, message = TIMED_OUT) => [
  ...podWithClaim(name, 'bad', 8, { phase: 'Pending' }),
  {
    kind: 'Event',
    involvedObject: { uid: name },
    reason: 'FailedMount',
    message,
    firstTimestamp: ago(8),
    lastTimestamp: ago(1),
  },
];

const aCluster = (message?) => [
  aNode({ name: 'bad' }),
  aNode({ name: 'good' }),
  ...running('old', 'bad', 600),
  ...['a', 'b', 'c'].flatMap((name) => stuck(name, message)),
  ...running('fine', 'good', 4),
];

const plan = (items, health: object = { stuckPods: true }) =>
  cli(`plan --from dump --at ${NOW} -o json`, {
    files: { dump: { kind: 'List', items }, 'node-medic.yaml': { health } },
  });

describe('plan, with health.stuckPods', () => {
  it('reports a node on which mounts fail, but not with the key off', async () => {
    expect(await plan(aCluster())).toMatchObject({
      stderr: '',
      json: { nodes: [{ name: 'bad', message: expect.stringMatching(/PodsCannotStart.*default\/fine.* on good/) }] },
    });
    expect((await plan(aCluster(), {})).json.nodes).toEqual([]);
  });

  it("reads in an Event's message that the fault is not the node's", async () => {
    expect((await plan(aCluster('MountVolume.SetUp failed : secret "creds" not found'))).json.nodes).toEqual([]);
  });

  it.each([
    ['Event', 'no Events'],
    ['PersistentVolumeClaim', 'no claims'],
  ])('warns that a dump with no %s may hide a node', async (missing, warning) => {
    expect(await plan(aCluster().filter(({ kind }) => kind !== missing))).toMatchObject({
      stderr: expect.stringContaining(warning),
      json: { nodes: [] },
    });
  });

  it('names the place of a time that it cannot read', async () => {
    const items: any[] = aCluster();
    items.find(({ kind }) => kind === 'Event').firstTimestamp = 'yesterday';
    expect(await plan(items)).toMatchObject({ code: 2, stderr: expect.stringContaining('firstTimestamp') });
  });
});
