import { nameSome } from '../../shared/basics/text.js';
import { formatDuration } from '../../shared/basics/time.js';
import { hasPoolsFunction } from '../../shared/config/policy.js';
import { CLUSTER_FUNCTIONS, deployedFunctions, subjectOf } from '../../shared/install/access.js';
import { isRestartPolicy } from '../../shared/install/manifests.js';
import { advise, suggest } from '../../shared/names/commands.js';
import { STALE_SWEEP } from '../../shared/names/metrics.js';
import { isLocked, type Lockable } from '../../shared/state/lock.js';
import { type Installed, nameOf } from '../cluster/drift.js';
import type { Inspection } from '../cluster/ledgers.js';
import { APPLY_MANIFESTS } from '../repair/objects.js';
import { adviseMedic } from '../terminal/suggestions.js';
import { type Check, error, type Problem, warning } from './check.js';
import type { Facts } from './facts.js';

const REPAIR = adviseMedic('', 'To restore it', 'repair');

const hasEntries = async ({ cluster }: Facts): Promise<boolean> =>
  (await cluster).accessConfig?.authenticationMode?.startsWith('API') ?? false;

const isDeployed = async (facts: Facts): Promise<boolean> =>
  (await hasEntries(facts)) && (await facts.admittedGroups).includes(subjectOf('reaper'));

function sweepProblems(name: string, { value, fault }: Inspection<Lockable>, now: number): Problem[] {
  const { lastSweep } = value;
  // The check `Ledgers` reports this fault, and the fault is why sweeps fail.
  if (fault) return [];
  const fix = `Read the ${name} function's log, and check that its schedule is enabled.`;
  if (!lastSweep && isLocked(value, now))
    return [
      warning(`The ${name} function is in its first sweep.`, 'Wait. With watch on, a sweep lasts up to 3 minutes.'),
    ];
  if (!lastSweep)
    return [
      error(`The ${name} function has never finished a sweep.`, `If you have just deployed, wait a minute. ${fix}`),
    ];
  if (now - lastSweep.at > STALE_SWEEP)
    return [error(`The ${name} function last swept ${formatDuration(now - lastSweep.at)} ago.`, fix)];
  if (!lastSweep.error) return [];
  return [
    error(
      `The last sweep of the ${name} function failed: ${lastSweep.error}`,
      `Mend the cause. The ${name} function's log has the details.`,
    ),
  ];
}

/** Whether the functions can get into the cluster, and do. */
export const INSTALLATION_CHECKS: Check[] = [
  {
    name: 'AuthenticationMode',
    async run(facts) {
      if (await hasEntries(facts)) return [];
      const command = ['aws', 'eks', 'update-cluster-config', '--name', facts.config.cluster];
      const mode = ['--access-config', 'authenticationMode=API_AND_CONFIG_MAP'];
      const fix = advise('', suggest('Turn them on, which cannot be undone', ...command, ...mode));
      return [error('The cluster takes no access entries: its authentication mode is CONFIG_MAP.', fix)];
    },
  },
  {
    name: 'EndpointFromHere',
    async run({ unreachable }) {
      const cause = await unreachable;
      return cause
        ? [
            error(
              `Nodes cannot be listed from here: ${cause}`,
              'Run from a network that reaches the endpoint, with access to the cluster, or pass --kubeconfig.',
            ),
          ]
        : [];
    },
  },
  {
    name: 'EndpointFromLambda',
    async run({ cluster, config }) {
      const { endpointPublicAccess = true, publicAccessCidrs = ['0.0.0.0/0'] } =
        (await cluster).resourcesVpcConfig ?? {};
      if (config.network || (endpointPublicAccess && publicAccessCidrs.includes('0.0.0.0/0'))) return [];
      const limit = endpointPublicAccess ? `open only to ${nameSome(publicAccessCidrs)}` : 'private';
      return [
        warning(
          `The endpoint is ${limit}, so a function outside the VPC cannot reach it.`,
          "Set network.subnets and network.securityGroups, or the construct's vpc prop.",
        ),
      ];
    },
  },
  {
    name: 'AccessEntries',
    async run(facts) {
      const deploy = ['npx', 'cdk', 'deploy', '-c', `cluster=${facts.config.cluster}`];
      if (!(await isDeployed(facts)))
        return [
          warning(
            'No access entry is for node-medic, so it is not deployed.',
            advise('', suggest('Deploy it with Terraform, or with the CDK', ...deploy)),
          ),
        ];
      const admitted = await facts.admittedGroups;
      const missing = deployedFunctions(facts.config).filter((name) => !admitted.includes(subjectOf(name)));
      return missing.map((name) =>
        error(
          `No access entry has the group ${subjectOf(name)}.`,
          'Deploy the stack again. If the entry was deleted by hand, delete the stack first, or CloudFormation will not notice.',
        ),
      );
    },
  },
  {
    name: 'Rbac',
    async run(facts) {
      const objects = await facts.objects;
      const isThere = ({ wanted, state }: Installed): boolean => wanted.kind !== 'Namespace' && state !== 'missing';
      if (!objects.some(isThere) && !(await isDeployed(facts))) return [];
      const functionRoles = CLUSTER_FUNCTIONS.map(subjectOf);
      return objects.flatMap(({ wanted, state }) => {
        if (state === 'sound') return [];
        const fault = state === 'missing' ? 'is missing' : 'is not what the configuration needs';
        if (isRestartPolicy(wanted))
          return error(
            `${nameOf(wanted)} ${fault}, so the reaper's right to patch Deployments may have no limit.`,
            REPAIR,
          );
        const level = functionRoles.includes(wanted.metadata.name) ? error : warning;
        return level(`${nameOf(wanted)} ${fault}.`, REPAIR);
      });
    },
  },
  {
    name: 'Webhook',
    async run(facts) {
      const [webhook] = await facts.webhook;
      if (!webhook || webhook.state === 'sound' || !(await isDeployed(facts))) return [];
      const fault = webhook.state === 'missing' ? 'is missing' : 'was changed';
      const message = `${nameOf(webhook.wanted)} ${fault}, so new pods may not get what the pod rules and pools add.`;
      return [error(message, facts.config.installer ? REPAIR : APPLY_MANIFESTS)];
    },
  },
  {
    name: 'Ledgers',
    run: async ({ ledger, poolsLedger, controls }) =>
      [await ledger, await poolsLedger, await controls].flatMap(({ fault }) =>
        fault ? error(fault.message, fault.fix) : [],
      ),
  },
  {
    name: 'StaleSweep',
    async run(facts) {
      const ledger = await facts.ledger;
      if (!ledger.value.lastSweep && !(await isDeployed(facts))) return [];
      const pools = hasPoolsFunction(facts.config) ? sweepProblems('pools', await facts.poolsLedger, facts.now) : [];
      return [...sweepProblems('reaper', ledger, facts.now), ...pools];
    },
  },
];
