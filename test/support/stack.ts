import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { NodeMedic } from '../../infra/index.js';
import { CLUSTER } from '../../sandbox/loopback.js';
import { folderWith } from './cli.js';

export const aStack = (props?) => new Stack(new App({ outdir: folderWith() }), 'Test', props);

/** The resources of a template that have this type and whose logical id has `part` in it. */
export const resourcesOf = ({ Resources }, type, part = ''): any[] =>
  Object.entries<any>(Resources)
    .filter(([id, { Type }]) => Type === `AWS::${type}` && id.includes(part))
    .map(([id, { Properties, ...rest }]) => ({ id, ...rest, ...Properties }));

export function synth(props = {}, stack = aStack()) {
  const medic = new NodeMedic(stack, 'Medic', { cluster: CLUSTER, ...props });
  const template: any = Template.fromStack(stack).toJSON();
  const all = (type, part?) => resourcesOf(template, type, part);
  const statementsOf = (name) =>
    all('IAM::Policy', name[0].toUpperCase() + name.slice(1)).flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  return { medic, stack, template, all, statementsOf };
}

/** Turns on everything that needs a permission or a resource of its own. */
export const EVERYTHING = {
  removal: { watch: true, karpenter: true, moveServices: true, reboot: { enabled: true } },
  health: {
    rebalance: 'surge',
    alarms: [{ prefix: 'node-disk-' }],
    drainOnScaleIn: true,
    stuckPods: true,
    missingNodes: true,
  },
  notices: true,
  webhook: true,
  pools: [
    { name: 'gpu', match: { name: 'gpu-*' }, dedicated: true, onDemand: { max: 4 }, exclusiveBy: 'team' },
    {
      name: 'batch',
      create: { instanceTypes: ['m7g.large'], subnets: ['subnet-0123456789abcdef0'] },
      dedicated: true,
      onDemand: { max: 4 },
    },
    { name: 'teams', match: { name: 'teams-*' }, onDemand: { max: 4, watch: true }, claims: { tagKeys: ['owner'] } },
  ],
  pods: [{ name: 'ml', namespaceSelector: { matchLabels: { ml: 'true' } }, add: { labels: { team: 'ml' } } }],
};
