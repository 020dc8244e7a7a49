import { nameSome } from '../../shared/basics/text.js';
import { listClaims } from '../../shared/claims/claim.js';
import { claimRefusal } from '../../shared/claims/refusals.js';
import { hasClaims, poolOf } from '../../shared/config/policy.js';
import { type Check, warning } from './check.js';
import { selectorClashes } from './selector-clash.js';

/** Whether pools, claims and pod rules can do what the configuration says. */
export const POOL_CHECKS: Check[] = [
  {
    name: 'PoolGroups',
    async run({ planned, groups }) {
      const all = await groups;
      return planned.pools.flatMap((pool) => {
        const own = pool.onDemand ? all.filter((group) => poolOf(planned, group) === pool) : [];
        const unordered = warning(
          `Pool ${pool.name} matches ${nameSome(own.map(({ name }) => name))}, so it is not sized.`,
          'Give their order in prefer, or narrow its match.',
        );
        const weighted = own
          .filter((group) => group.weighted)
          .map(({ name }) =>
            warning(
              `Group ${name} counts its size in weights, so pool ${pool.name} does not size it.`,
              'Use a group without weights.',
            ),
          );
        return own.length > 1 && pool.prefer.length === 0 ? [unordered, ...weighted] : weighted;
      });
    },
  },
  {
    name: 'Claims',
    async run({ config, planned, kube }) {
      const claims = hasClaims(config) || hasClaims(planned) ? await listClaims(kube) : [];
      return (claims ?? []).flatMap((claim) => {
        const { namespace, name, status } = claim;
        const refusal = claimRefusal(claim, planned.pools)?.message ?? (status?.state === 'Invalid' && status.message);
        return refusal
          ? warning(
              `PoolClaim ${namespace}/${name} gets no nodes. ${refusal}`,
              'Ask its team to change it, or change the pool.',
            )
          : [];
      });
    },
  },
  { name: 'SelectorClash', run: ({ kube, config, planned }) => selectorClashes(kube, [config.pods, planned.pods]) },
];
