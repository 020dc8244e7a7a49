import { expect, it } from 'vitest';
import { parseResources, requestsOf } from '../../functions/pools/model/resources.js';

const asks = (requests, more = {}) => ({ name: 'c', resources: { requests }, ...more });

it('reads quantities in thousandths', () => {
  expect(parseResources({ a: '250m', b: '1.5', c: '2Ki', d: '1M', e: '1e3' })).toEqual({
    a: 250,
    b: 1500,
    c: 2_048_000,
    d: 1e9,
    e: 1e6,
  });
});

it.each([
  ['containers add up', { containers: [asks({ cpu: '1' }), asks({ cpu: '500m' })] }, 1500],
  ['a limit stands in for a request', { containers: [{ name: 'c', resources: { limits: { cpu: '2' } } }] }, 2000],
  ['a larger init container wins', { initContainers: [asks({ cpu: '3' })], containers: [asks({ cpu: '1' })] }, 3000],
  [
    'a sidecar runs beside later init containers',
    {
      initContainers: [asks({ cpu: '1' }, { restartPolicy: 'Always' }), asks({ cpu: '3' })],
      containers: [asks({ cpu: '1' })],
    },
    4000,
  ],
  ['overhead is added', { overhead: { cpu: '100m' }, containers: [asks({ cpu: '1' })] }, 1100],
  ['a pod-level request wins', { resources: { requests: { cpu: '5' } }, containers: [asks({ cpu: '1' })] }, 5000],
])("a pod's requests: %s", (_, spec, cpu) => {
  expect(requestsOf(spec)).toEqual({ cpu, pods: 1000 });
});
