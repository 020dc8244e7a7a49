export const GATE_POINTS = ['beforeEmptying', 'beforeRemedy', 'afterReboot'] as const;
export type GatePoint = (typeof GATE_POINTS)[number];

/** What a gate's owner can answer. Until then the gate's label says `waiting`. */
export const GATE_ANSWERS = ['open', 'failed'] as const;
export type GateAnswer = (typeof GATE_ANSWERS)[number];

export const GATE_LABEL_PREFIX = 'gates.node-medic/';
export const gateLabel = (name: string): string => GATE_LABEL_PREFIX + name;

export const parseGateAnswer = (text: string | undefined): GateAnswer | undefined =>
  GATE_ANSWERS.find((answer) => answer === text?.toLowerCase());
