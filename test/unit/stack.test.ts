import { readFileSync } from 'node:fs';
import { CfnParameter, Tags, Validations } from 'aws-cdk-lib';
import { Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { AwsSolutionsChecks } from 'cdk-nag';
import { describe, expect, it, vi } from 'vitest';
import { NodeMedic } from '../../infra/index.js';
import { amiTypeFor } from '../../infra/pool-group.js';
import { aStack, EVERYTHING, synth } from '../support/stack.js';

const namesOf = (functions) => functions.map(({ Description }) => Description.split(' ')[1]).sort();
const detailTypes = ({ all }) => all('Events::Rule').flatMap(({ EventPattern }) => EventPattern?.['detail-type'] ?? []);

describe('the stack', () => {
  it('deploys nothing of pools, the webhook or signals that are off', () => {
    const stack = synth({ health: { spotInterruption: 'ignore' } });
    expect(namesOf(stack.all('Lambda::Function'))).toEqual(['installer', 'intake', 'reaper']);
    expect(detailTypes(stack)).toEqual(['Node Unhealthy', 'Node Healthy', 'AWS Health Event', 'Wake', 'Wake']);
    expect(JSON.stringify(stack.template)).not.toMatch(/MedicPools|PoolSweep|Admission|Secret/);
  });

  it('deploys all of it when asked, on nodejs24.x and arm64', () => {
    const stack = synth(EVERYTHING);
    const functions = stack.all('Lambda::Function');
    expect(namesOf(functions)).toEqual(['admission', 'installer', 'intake', 'pools', 'reaper']);
    for (const each of functions) expect(each).toMatchObject({ Runtime: 'nodejs24.x', Architectures: ['arm64'] });
    expect(new Set(detailTypes(stack)).size).toBe(11);
    expect(stack.all('Lambda::EventSourceMapping')).toMatchObject([
      { FunctionResponseTypes: ['ReportBatchItemFailures'] },
    ]);
  });

  it('makes only the installer a cluster admin, and can leave it out', () => {
    const access = (props) =>
      synth(props)
        .all('EKS::AccessEntry')
        .map(({ KubernetesGroups, AccessPolicies }) => (AccessPolicies ? 'admin' : KubernetesGroups[0]));
    expect(access({})).toEqual(['node-medic:intake', 'node-medic:reaper', 'admin']);
    expect(access({ installer: false })).toEqual(['node-medic:intake', 'node-medic:reaper']);
  });

  it("conditions every Auto Scaling write on the cluster's tag", () => {
    const { statementsOf } = synth(EVERYTHING);
    const writes = ['reaper', 'pools', 'installer']
      .flatMap(statementsOf)
      .filter(({ Action }) => [Action].flat().some((action) => /^autoscaling:(?!Describe)/.test(action)));
    expect(writes).toHaveLength(5);
    for (const { Condition } of writes)
      expect(Condition.StringEquals).toEqual({ 'autoscaling:ResourceTag/kubernetes.io/cluster/sandbox': 'owned' });
  });

  it("keeps the webhook's secret out of the template, and gives admission no access", () => {
    const { all, statementsOf } = synth(EVERYTHING);
    const [{ Environment }] = all('Lambda::Function', 'Admission');
    expect(JSON.stringify(Environment.Variables.NODE_MEDIC_WEBHOOK_SECRET)).toContain('{{resolve:secretsmanager:');
    expect(all('SecretsManager::Secret')).toMatchObject([{ GenerateSecretString: { PasswordLength: 48 } }]);
    expect(statementsOf('admission').flatMap(({ Action }) => Action)).toEqual([
      'logs:CreateLogStream',
      'logs:PutLogEvents',
    ]);
  });

  it('creates a pool tainted from its first node, and keeps it', () => {
    const [group] = synth(EVERYTHING).all('EKS::Nodegroup');
    expect(group).toMatchObject({
      DeletionPolicy: 'Retain',
      NodegroupName: 'batch',
      Taints: [{ Key: 'node-medic/pool', Value: 'batch', Effect: 'NO_SCHEDULE' }],
    });
  });

  const create = { instanceTypes: ['m7g.large'], subnets: ['subnet-0abc1234'] };

  it('gives an on-demand group all three sizes, and asks for its present size whenever it changes', () => {
    const deployed = (pool, stack = aStack()) => {
      const { all, template } = synth({ pools: [{ name: 'a', create, onDemand: { max: 4 }, ...pool }] }, stack);
      const [{ ScalingConfig }] = all('EKS::Nodegroup');
      return { ScalingConfig, question: template.Resources[ScalingConfig.DesiredSize['Fn::GetAtt'][0]].Properties };
    };
    const { ScalingConfig, question } = deployed({});
    expect(Object.keys(ScalingConfig).sort()).toEqual(['DesiredSize', 'MaxSize', 'MinSize']);
    const tagged = aStack();
    Tags.of(tagged).add('owner', 'ml');
    for (const changed of [deployed({ labels: { a: 'b' } }), deployed({ onDemand: { max: 2 } }), deployed({}, tagged)])
      expect(changed.question).not.toEqual(question);
    expect(() => synth({ pools: [{ name: 'a', create: { ...create, size: 0 } }] })).toThrow('size must be at least 1');
  });

  it('never hands EKS a NoExecute taint, which would evict running pods', () => {
    const [group] = synth({ pools: [{ name: 'a', create, taints: ['a:NoExecute', 'b:NoSchedule'] }] }).all(
      'EKS::Nodegroup',
    );
    expect(group.Taints).toEqual([{ Key: 'b', Effect: 'NO_SCHEDULE' }]);
  });

  it('installs once the network is up, and before a group is created', () => {
    const stack = aStack();
    const { Resources } = synth({ ...EVERYTHING, vpc: new Vpc(stack, 'Vpc') }, stack).template;
    const waitsFor = (type) =>
      Object.values<any>(Resources)
        .find(({ Type }) => Type === type)
        .DependsOn.join();
    expect(waitsFor('Custom::NodeMedicInstallation')).toMatch(/SecurityGroup.*DefaultRoute/);
    expect(waitsFor('AWS::EKS::Nodegroup')).toContain('Installation');
  });

  it.each([
    ['m7i.large', 'x86_64_STANDARD'],
    ['c7gn.large', 'ARM_64_STANDARD'],
    ['g5.xlarge', 'x86_64_NVIDIA'],
    ['g5g.xlarge', 'ARM_64_NVIDIA'],
    ['inf2.xlarge', 'x86_64_NEURON'],
  ])('picks the image for %s', (type, image) => {
    expect(amiTypeFor(type)).toBe(`AL2023_${image}`);
  });

  it('puts the functions that call the cluster into a VPC', () => {
    const stack = aStack();
    const functions = synth({ ...EVERYTHING, vpc: new Vpc(stack, 'Vpc') }, stack).all('Lambda::Function');
    expect(namesOf(functions.filter(({ VpcConfig }) => VpcConfig))).toEqual(['installer', 'intake', 'pools', 'reaper']);
  });

  it('ships a configuration that outgrows the environment in a layer', () => {
    const pods = Array.from({ length: 100 }, (_, index) => ({ name: `rule-${index}` }));
    const { all, stack } = synth({ pods });
    const [{ Content }] = all('Lambda::LayerVersion');
    const file = `${stack.node.root.outdir}/asset.${Content.S3Key.replace('.zip', '')}/node-medic.json`;
    expect(JSON.parse(readFileSync(file, 'utf8')).pods).toHaveLength(100);
    for (const { Environment } of all('Lambda::Function'))
      expect(Environment.Variables.NODE_MEDIC_CONFIG).toBe('/opt/node-medic.json');
  });

  it('shares no fixed name with the stack of another cluster', () => {
    const fixedNames = (cluster) =>
      Object.values<any>(synth({ cluster }).template.Resources).flatMap(({ Properties = {} }) =>
        Object.entries(Properties).filter(
          ([key, value]) => /^(?!Metric|Policy).*Name$/.test(key) && typeof value === 'string',
        ),
      );
    expect(fixedNames('east').length).toBeGreaterThan(5);
    expect(fixedNames('east').filter(([, name]) => !String(name).includes('east'))).toEqual([]);
  });

  it('takes a cluster name that is known only at deployment', () => {
    const stack = aStack();
    const { all } = synth({ cluster: new CfnParameter(stack, 'Name').valueAsString }, stack);
    expect(all('EKS::AccessEntry')[0].ClusterName).toEqual({ Ref: 'Name' });
  });

  it('grants a checker its two events on the bus and nothing else', () => {
    const stack = aStack();
    const role = new Role(stack, 'Checker', { assumedBy: new AccountRootPrincipal() });
    new NodeMedic(stack, 'Other', { cluster: 'other' }).grantReport(role);
    expect(synth({}, stack).statementsOf('checker')).toMatchObject([
      {
        Action: 'events:PutEvents',
        Condition: { 'ForAllValues:StringEquals': { 'events:detail-type': ['Node Unhealthy', 'Node Healthy'] } },
      },
    ]);
  });

  it("grants a gate's owner its answer on the bus and nothing else", () => {
    const stack = aStack();
    const role = new Role(stack, 'Owner', { assumedBy: new AccountRootPrincipal() });
    new NodeMedic(stack, 'Other', { cluster: 'other' }).grantAnswerGates(role);
    expect(synth({}, stack).statementsOf('owner')).toMatchObject([
      {
        Action: 'events:PutEvents',
        Condition: { 'ForAllValues:StringEquals': { 'events:detail-type': ['Node Gate'] } },
      },
    ]);
  });

  it('listens for answers only if some policy has a gate', () => {
    const removal = { gates: [{ name: 'kafka', at: 'beforeEmptying' }] };
    const patternsOf = (props) =>
      synth(props)
        .all('Events::Rule', 'Gates')
        .map(({ EventPattern }) => EventPattern);
    const answers = [{ 'detail-type': ['Node Gate'] }];
    const pools = [{ name: 'data', match: { name: 'data' }, removal }];
    expect([{}, { removal }, { pools }].map(patternsOf)).toEqual([[], answers, answers]);
  });

  it.each([
    [{ removal: { gates: [{ name: 'a/b', at: 'afterReboot' }] } }, 'removal.gates[0].name: Kubernetes takes'],
    [{ removal: { gates: [{ name: '', at: 'afterReboot' }] } }, 'removal.gates[0].name: is empty'],
    [{ cluster: undefined }, 'cluster: is needed to deploy'],
    [{ removel: {} }, 'removel: unknown key; did you mean "removal"?'],
    [{ pools: [{ name: 'a', create: { instanceTypes: ['m7g.large'] } }] }, 'pools[0].create.subnets: is needed'],
  ])('refuses %j at synth', (props, cause) => {
    expect(() => synth(props)).toThrow(`Test/Medic: ${cause}`);
  });

  it.each([
    ['by default', {}, undefined],
    ['with everything', EVERYTHING, undefined],
    [
      'in a known account and a VPC',
      { ...EVERYTHING, network: { subnets: ['subnet-0123456789abcdef0'], securityGroups: ['sg-0123456789abcdef0'] } },
      { account: '123456789012', region: 'us-east-1' },
    ],
  ])('passes cdk-nag %s', (_, props, env) => {
    const stack = aStack({ env });
    const app: any = stack.node.root;
    const checks = new AwsSolutionsChecks(app);
    const validate = vi.spyOn(checks, 'validate');
    Validations.of(app).addPlugins(checks);
    new NodeMedic(stack, 'Medic', { cluster: 'prod', ...props } as any);
    expect(() => app.synth()).not.toThrow();
    expect(validate).toHaveReturnedWith(expect.objectContaining({ success: true }));
  });
});
