import { gateLabel } from '../../shared/names/gates.js';

export const labelOf = async (world, gate, node = 'web-1') =>
  (await world.node(node)).metadata.labels?.[gateLabel(gate)];

export const setLabel = (world, gate, value, node = 'web-1') =>
  world.patchNode(node, { metadata: { labels: { [gateLabel(gate)]: value } } });

/** A `Node Gate` event about web-1, dated now. */
export const anAnswer = (world, gate, state, detail = {}) =>
  world.report('web-1', { reason: undefined, gate, state, ...detail }, 'Node Gate', 'acme.owner');

/** The events with which the owners were asked. */
export const questionsOf = (world) => world.bus.published.filter(({ detail }) => detail.reason === 'AwaitingGate');

export const gatesAsked = (world) => questionsOf(world).map(({ detail }) => detail.gate);
