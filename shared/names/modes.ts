/** From gentle to harsh. */
export const MODES = ['wait', 'rotate', 'surge', 'drain', 'force'] as const;
export type Mode = (typeof MODES)[number];

export const parseMode = (text: string | undefined): Mode | undefined =>
  MODES.find((mode) => mode === text?.toLowerCase());

export const harshest = (modes: readonly Mode[]): Mode | undefined => MODES.findLast((mode) => modes.includes(mode));

export const isWithin = (mode: Mode, limit: Mode): boolean => MODES.indexOf(mode) <= MODES.indexOf(limit);

export const atMost = (mode: Mode, limit: Mode): Mode => (isWithin(mode, limit) ? mode : limit);

/** In these a running pod is left to end by itself. */
export const waitsForPods = (mode: Mode): boolean => mode === 'wait' || mode === 'rotate';

/** In these the machine enters Standby, so that its replacement comes first. */
export const replacesFirst = (mode: Mode): boolean => mode === 'rotate' || mode === 'surge';

/** `drain` and `force` are the way to say "now", so `moveServices` leaves them as they are. */
export const mayMoveServices = (mode: Mode): boolean => waitsForPods(mode) || mode === 'surge';
