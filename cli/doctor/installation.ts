import { sameData } from '../../shared/basics/collections.js';
import { nameSome } from '../../shared/basics/text.js';
import { formatDuration } from '../../shared/basics/time.js';
import { hasPoolsFunction } from '../../shared/config/policy.js';
import { deployedFunctions, subjectOf } from '../../shared/install/access.js';
import { STALE_SWEEP } from '../../shared/names/metrics.js';
import type { Lockable } from '../../shared/state/lock.js';
import { type Check, error, type Problem, warning } from './check.js';
import type { Facts } from './facts.js';

const APPLY_MANIFESTS = 'npx cdk deploy; or, with installer: false: node-medic manifests | kubectl apply -f -';

const hasEntries = async ({ cluster }: Facts): Promise<boolean> =>
  (await cluster).accessConfig?.authenticationMode?.startsWith('API') ?? false;

const isDeployed = async (facts: Facts): Promise<boolean> =>
  (await hasEntries(facts)) && (await facts.admittedGroups).some((group) => group.startsWith('node-medic:'));

function sweepProblems(name: string, { lastSweep }: Lockable, now: number): Problem[] {
  const fix = `Read the ${name} function's log, and check that its schedule is enabled. node-medic sweep --dry-run shows the same errors here.`;
  if (!lastSweep)
    return [error(`The ${name} function has never finished a sweep.`, `Wait a minute after deploying. ${fix}`)];
  if (now - lastSweep.at > STALE_SWEEP)
    return [error(`The ${name} function last swept ${formatDuration(now - lastSweep.at)} ago.`, fix)];
  return lastSweep.error ? [error(`The last sweep of the ${name} function failed: ${lastSweep.error}`, fix)] : [];
}

/** Whether the functions can get into the cluster, and do. */
export const INSTALLATION_CHECKS: Check[] = [
  {
    name: 'AuthenticationMode',
    async run(facts) {
      if (await hasEntries(facts)) return [];
      const fix = `aws eks update-cluster-config --name ${facts.config.cluster} --access-config authenticationMode=API_AND_CONFIG_MAP (this cannot be undone)`;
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
      if (!(await isDeployed(facts)))
        return [
          warning(
            'No access entry is for node-medic, so it is not deployed.',
            `npx cdk deploy -c cluster=${facts.config.cluster}`,
          ),
        ];
      const admitted = await facts.admittedGroups;
      const missing = deployedFunctions(facts.config).filter((name) => !admitted.includes(subjectOf(name)));
      return missing.map((name) =>
        error(
          `No access entry has the group ${subjectOf(name)}.`,
          'npx cdk deploy; if the entry was deleted by hand, destroy the stack first.',
        ),
      );
    },
  },
  {
    name: 'Rbac',
    async run(facts) {
      const objects = await facts.rbac;
      if (!objects.some(({ found }) => found) && !(await isDeployed(facts))) return [];
      return objects.flatMap(({ wanted, found }) => {
        const name = `${wanted.kind} ${wanted.metadata.name}`;
        if (!found) return error(`${name} is missing.`, APPLY_MANIFESTS);
        const isSame = ['rules', 'roleRef', 'subjects'].every((field) => sameData(wanted[field], found[field]));
        return isSame
          ? []
          : warning(
              `${name} is not what this configuration needs.`,
              `Check that --config is the deployed file. Then: ${APPLY_MANIFESTS}`,
            );
      });
    },
  },
  {
    name: 'StaleSweep',
    async run(facts) {
      const ledger = await facts.ledger;
      if (!ledger.lastSweep && !(await isDeployed(facts))) return [];
      const pools = hasPoolsFunction(facts.config) ? sweepProblems('pools', await facts.poolsLedger, facts.now) : [];
      return [...sweepProblems('reaper', ledger, facts.now), ...pools];
    },
  },
];
