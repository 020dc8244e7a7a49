import type { DaemonSet, Deployment } from 'kubernetes-types/apps/v1.js';
import { lookUp } from '../../shared/basics/collections.js';
import { hasOnDemandPool, policyOf, poolOf } from '../../shared/config/policy.js';
import type { Group } from '../../shared/machines/group.js';
import { BAD_TAINT, IDLE_TAINT } from '../../shared/names/keys.js';
import { type Check, error, warning } from './check.js';
import type { Facts } from './facts.js';

interface Program {
  name: string;
  /** The values that a flag is given, as `--flag=value` or `--flag value`. */
  flag(name: string): string[];
}

async function running({ deployments, daemonSets }: Facts, image: RegExp): Promise<Program[]> {
  const workloads: (Deployment | DaemonSet)[] = [
    ...(await deployments).filter(({ spec }) => spec?.replicas !== 0),
    ...(await daemonSets),
  ];
  return workloads.flatMap(({ metadata, spec }) => {
    const container = spec?.template.spec?.containers.find((each) => image.test(each.image?.split('/').at(-1) ?? ''));
    if (!container) return [];
    const words = [...(container.command ?? []), ...(container.args ?? [])].join(' ').replace(/["']/g, '');
    const flag = (name: string): string[] =>
      [...words.matchAll(new RegExp(`--${name}[= ](\\S+)`, 'g'))].map(([, value = '']) => value);
    return { name: `${metadata?.namespace}/${metadata?.name}`, flag };
  });
}

const AUTOSCALER = /^cluster-autoscaler(?!-)/;

function sizes({ flag }: Program, group: Group): boolean {
  const hasTag = (tag: string): boolean => {
    const [key = '', value] = tag.split('=');
    return value === undefined ? Object.hasOwn(group.tags, key) : lookUp(group.tags, key) === value;
  };
  const discovers = (rule: string): boolean =>
    rule.startsWith('asg:tag=') && rule.slice('asg:tag='.length).split(',').every(hasTag);
  return (
    flag('nodes').some((rule) => rule.endsWith(`:${group.id}`)) || flag('node-group-auto-discovery').some(discovers)
  );
}

/** Whether other controllers get in the way, or we in theirs. */
export const NEIGHBOUR_CHECKS: Check[] = [
  {
    name: 'AutoscalerStatusTaints',
    async run(facts) {
      const ours = [BAD_TAINT, ...(hasOnDemandPool(facts.config) ? [IDLE_TAINT] : [])];
      return (await running(facts, AUTOSCALER)).flatMap(({ name, flag }) => {
        const missing = ours.filter(
          (key) =>
            !flag('status-taint')
              .flatMap((keys) => keys.split(','))
              .includes(key),
        );
        const message = `Cluster Autoscaler (${name}) may take a node with ${missing.join(' or ')} as the model for new nodes, and then not scale its group up.`;
        return missing.length > 0
          ? warning(message, `Add to its arguments: ${missing.map((key) => `--status-taint=${key}`).join(' ')}`)
          : [];
      });
    },
  },
  {
    name: 'AutoscalerSizesPool',
    async run(facts) {
      const onDemand = (await facts.groups).filter((group) => poolOf(facts.config, group)?.onDemand);
      const fix =
        'Let one of them size it: drop onDemand from the pool, or change --nodes or --node-group-auto-discovery so that it leaves the group out.';
      return (await running(facts, AUTOSCALER)).flatMap((autoscaler) =>
        onDemand
          .filter((group) => sizes(autoscaler, group))
          .map(({ name }) =>
            error(`Cluster Autoscaler (${autoscaler.name}) also sizes the on-demand group ${name}.`, fix),
          ),
      );
    },
  },
  {
    name: 'ShrinkBesideOthers',
    async run(facts) {
      const autoscalers = await running(facts, AUTOSCALER);
      const shrinking = (await facts.groups).filter(
        (group) => policyOf(facts.config, poolOf(facts.config, group)).shrink,
      );
      return shrinking.flatMap((group) => {
        const others = [
          ...autoscalers
            .filter((autoscaler) => sizes(autoscaler, group))
            .map(({ name }) => `Cluster Autoscaler (${name})`),
          ...(group.rebalancesZones && group.zones.length > 1 ? ['AZRebalance'] : []),
        ];
        const message = `Group ${group.name} has shrink: true beside ${others.join(' and ')}. If someone resizes the group just as we shrink it, AWS can end a busy node that nobody marked.`;
        return others.length > 0
          ? warning(message, 'Set shrink: false for the group, or let nothing else resize or rebalance it.')
          : [];
      });
    },
  },
  {
    name: 'Escalator',
    run: async (facts) =>
      (await running(facts, /^escalator\b/)).map(({ name }) =>
        warning(
          `Escalator (${name}) also terminates nodes.`,
          'Remove it; or, while both run, set removal.taints: [node-medic/bad] so that each has its own mark.',
        ),
      ),
  },
  {
    name: 'TerminationHandler',
    async run(facts) {
      const { spotInterruption, scheduledMaintenance, rebalance, drainOnScaleIn } = facts.config.health;
      if (!drainOnScaleIn && [spotInterruption, scheduledMaintenance, rebalance].every((mode) => mode === 'ignore'))
        return [];
      const fix = 'Remove it; or set health.spotInterruption and health.scheduledMaintenance to ignore.';
      return (await running(facts, /^aws-node-termination-handler\b/)).map(({ name }) =>
        warning(`aws-node-termination-handler (${name}) drains on the same warnings.`, fix),
      );
    },
  },
];
