// The gates that a removal has asked. The question is in the node's record, and the answer in the node's label.
import type { NodeEdit, NodeView } from '../kube/node.js';
import type { GatePoint } from '../names/gates.js';
import { GATE_LABEL_PREFIX, GATE_POINTS, gateLabel } from '../names/gates.js';
import type { AskedGate, RemovalRecord, StoredRecord } from './record.js';

export const isClosed = ({ passedAt }: AskedGate): boolean => passedAt === undefined;

export const isAtGate = ({ gates = [] }: RemovalRecord, point: GatePoint): boolean =>
  gates.some((gate) => gate.at === point && isClosed(gate));

export const withGates = (record: StoredRecord, gates: AskedGate[]): StoredRecord => ({
  ...record,
  gates: gates.length > 0 ? gates : undefined,
});

export const withSelectedGates = (record: StoredRecord, names: readonly string[]): StoredRecord => ({
  ...record,
  selectedGates: names.length > 0 ? [...new Set(names)] : undefined,
});

/** Takes back the questions at one point that have had no `open`, because the removal is no longer there. */
export const withoutClosedGates = (record: StoredRecord, point: GatePoint): StoredRecord =>
  withGates(record, record.gates?.filter((gate) => gate.at !== point || !isClosed(gate)) ?? []);

/** The time from `since` to `now`, less what the removal spent at the gates of these points. */
export function timeOutsideGates(
  { gates = [] }: RemovalRecord,
  points: readonly GatePoint[],
  since: number,
  now: number,
): number {
  // The gates of one point are asked together, so the slowest of them counts.
  const timeAt = (point: GatePoint): number =>
    Math.max(
      0,
      ...gates
        .filter(({ at }) => at === point)
        .map(({ askedAt, passedAt = now }) => passedAt - Math.max(askedAt, since)),
    );
  return points.reduce((left, point) => left - timeAt(point), now - since);
}

/** The labels that go with a change of record. A new question overwrites whatever its label said. */
export function gateLabelEdit(
  node: NodeView,
  before: StoredRecord | undefined,
  after: StoredRecord | undefined,
): NodeEdit['labels'] {
  const labels: NodeEdit['labels'] = {};
  const ours = after ? (before?.gates ?? []).map(({ name }) => gateLabel(name)) : Object.keys(node.labels);
  for (const key of ours) if (key.startsWith(GATE_LABEL_PREFIX) && key in node.labels) labels[key] = null;
  for (const gate of after?.gates ?? []) {
    const key = gateLabel(gate.name);
    const isNew = !before?.gates?.some(({ name, askedAt }) => name === gate.name && askedAt === gate.askedAt);
    if (isNew || (isClosed(gate) && !(key in node.labels))) labels[key] = 'waiting';
    else delete labels[key];
  }
  return labels;
}

/** The gates are asked again in the node's next slot. Only the time that the node spent at them is kept. */
export function withoutGates(record: StoredRecord): StoredRecord {
  const { gates = [], earlierGateTime = 0 } = record;
  const lastAt = Math.max(0, ...gates.map(({ askedAt, passedAt = askedAt }) => passedAt));
  const spent = lastAt - timeOutsideGates(record, GATE_POINTS, 0, lastAt);
  return { ...record, gates: undefined, earlierGateTime: earlierGateTime + spent || undefined };
}
