// released/*/surface.json were listed from each release's build: its exports, template, JSON Schema, help and the
// output of its commands against its own stand-ins. A release may add to any of these, never take away.
// The exported types are pinned by released/0.2/program.ts, which `npm run typecheck` compiles.
import { readFileSync } from 'node:fs';
import { Stack } from 'aws-cdk-lib';
import { SecurityGroup, SubnetType, Vpc } from 'aws-cdk-lib/aws-ec2';
import { AccountRootPrincipal, Role } from 'aws-cdk-lib/aws-iam';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { describe, expect, it } from 'vitest';
import { POOL_REASONS } from '../../functions/pools/model/reasons.js';
import { NODE_REASONS } from '../../functions/reaper/model/reasons.js';
import packageJson from '../../package.json' with { type: 'json' };
import { configFor } from '../../sandbox/clockwork.js';
import { scenario } from '../scenarios/scenario.js';
import { helpOf } from '../support/cli.js';
import { aStack, synth } from '../support/stack.js';
import first from './released/0.1/surface.json' with { type: 'json' };
import second from './released/0.2/surface.json' with { type: 'json' };

const missing = (before: string[], now: string[]) => before.filter((each) => !now.includes(each));

/** Such as `nodes[].name: string`. */
function fieldsOf(value, path = '') {
  if (Array.isArray(value)) return value.flatMap((item) => fieldsOf(item, `${path}[]`));
  if (!value || typeof value !== 'object') return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, path ? `${path}.${key}` : key));
}

/** Such as `.removal.mode` and `.removal.mode=wait`. */
const keysOf = (schema, path = '') => [
  ...(schema.enum ?? []).map((value) => `${path}=${value}`),
  ...(schema.anyOf ?? []).flatMap((branch) => keysOf(branch, path)),
  ...(schema.items ? keysOf(schema.items, `${path}[]`) : []),
  ...Object.entries(schema.properties ?? {}).flatMap(([key, part]) => [
    `${path}.${key}`,
    ...keysOf(part, `${path}.${key}`),
  ]),
];

describe.each(Object.entries({ '0.1': first, '0.2': second }))('what release %s offered', (_, released) => {
  it('is still exported', async () => {
    expect(missing(released.entryPoints.exports, Object.keys(packageJson.exports))).toEqual([]);
    expect(missing(released.entryPoints.bin, Object.keys(packageJson.bin))).toEqual([]);
    expect(missing(released.exports, Object.keys(await import('eks-node-medic')))).toEqual([]);
    expect({ ...(await import('eks-node-medic/events')) }).toMatchObject(released.eventExports);
  });

  it('has the same logical ids, so an upgrade replaces no resource', () => {
    const { Resources, Outputs } = synth(released.stackProps).template;
    const types = Object.fromEntries(Object.entries<any>(Resources).map(([id, { Type }]) => [id, Type]));
    expect(types).toMatchObject(released.resources);
    expect(missing(released.outputs, Object.keys(Outputs))).toEqual([]);
  });

  it("keeps the construct's props, fields and methods", () => {
    const stack = aStack();
    const vpc = new Vpc(stack, 'Vpc');
    const securityGroups = [new SecurityGroup(stack, 'Group', { vpc })];
    const alarmTopic = new Topic(stack, 'Topic');
    const vpcSubnets = { subnetType: SubnetType.PRIVATE_WITH_EGRESS };
    const { medic } = synth({ vpc, vpcSubnets, securityGroups, alarmTopic }, stack);
    expect([medic.clusterName, medic.alarmTopic, medic.connections.securityGroups]).toEqual([
      'sandbox',
      alarmTopic,
      securityGroups,
    ]);
    for (const part of [medic.bus, medic.deadLetterQueue, medic.installation]) expect(Stack.of(part)).toBe(stack);
    expect(medic.grantReport(new Role(stack, 'Checker', { assumedBy: new AccountRootPrincipal() })).success).toBe(true);
    for (const [method, name] of Object.entries(released.metrics))
      expect(`${medic[method]().namespace}/${medic[method]().metricName}`).toBe(name);
  });

  it('keeps every key of the configuration, with its values and its default', () => {
    expect(missing(released.configKeys, keysOf(JSON.parse(readFileSync('dist/schema.json', 'utf8'))))).toEqual([]);
    expect(configFor({})).toMatchObject(released.defaults);
  });

  it('keeps every reason code with its action', () => {
    const actionsOf = (reasons) =>
      Object.fromEntries(Object.entries<any>(reasons).map(([code, traits]) => [code, traits.action ?? traits]));
    expect(actionsOf(NODE_REASONS)).toMatchObject(released.nodeReasons);
    expect(actionsOf(POOL_REASONS)).toMatchObject(released.poolReasons);
  });

  it.each(Object.entries(released.flags))('keeps the flags of %s', async (name, flags) => {
    expect(missing(flags, (await helpOf(name)).match(/(?<=^ {2})(-\w, )?--[\w-]+/gm))).toEqual([]);
  });

  const config = {
    removal: { quietPeriod: 0 },
    pools: [{ name: 'batch', match: { name: 'batch' }, tags: { team: 'ml' } }],
  };
  const groups = [
    { name: 'web', size: 3 },
    { name: 'batch', size: 1 },
  ];

  scenario('keeps the fields of JSON output and of events', { config, groups, realTime: true }, async (stage) => {
    const { world, group, command } = stage;
    await world.addPod({ name: 'job', node: 'web-1' });
    await world.taint('web-2');
    const files = {
      'node-medic.yaml': { cluster: 'sandbox', ...config },
      'event.json': world.report('web-1', { message: 'no mount' }),
      'dump.json': { kind: 'List', items: [await world.node('web-2')] },
    };
    for (const [text, fields] of Object.entries(released.json)) {
      if (text === 'doctor') group.suspended.push('Launch');
      const { json, stderr } = await command(`${text} -o json`, { files });
      expect(missing(fields, fieldsOf(json)), `${text}\n${stderr}`).toEqual([]);
    }
    for (const [type, fields] of Object.entries(released.events))
      expect(
        missing(
          fields,
          world.bus.published.filter((event) => event['detail-type'] === type).flatMap((event) => fieldsOf(event)),
        ),
      ).toEqual([]);
  });
});
