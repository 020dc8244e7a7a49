// What people, sources and AWS have asked for. The actions write it down here; nothing is read back from the product.
import type { Excuse } from './excuses.js';

const MODES = ['wait', 'rotate', 'surge', 'drain', 'force'];
const EVICTING = ['surge', 'drain', 'force'];

export interface Request {
  by: 'person' | 'source' | 'aws';
  /** A mark's key, or a report's source. */
  name: string;
  mode?: string;
  remedy?: string;
  /** When it was made, or when it reached the queue. */
  from: number;
  /** A report's own time, which orders the words of its source. */
  time?: number;
  /** Intake has acknowledged it. */
  isHeard?: boolean;
  isOver?: boolean;
  /** Someone took the node's mark off. A new mark before the next sweep undoes that. */
  isDismissed?: boolean;
  /** It stands for a reboot or a quarantine that a report has begun, and that no withdrawal stops. */
  isBegun?: boolean;
  /** It was made while the machine rebooted, so the reboot may have answered it. */
  mayBeAnswered?: boolean;
  /** It counts only under this excuse, because the product may or may not know better. */
  excuse?: Excuse;
}

/** What the standing requests for one machine allow. With none, both lists are empty. */
export interface Wish {
  modes: string[];
  remedies: string[];
  isByPerson: boolean;
  /** AWS ends the machine whatever we do. */
  isUrgent: boolean;
  /** A person asked for `force`, as opposed to a timeout that led to it. */
  isForced: boolean;
  /** It rests only on reports that have yet to reach the node, or that a reboot may have answered. */
  isUncertain: boolean;
}

export const isAsked = (wish: Wish) => wish.modes.length > 0;

export const evicts = (wish: Wish) => wish.modes.some((mode) => EVICTING.includes(mode));

export class Requests {
  /** By source: from when until when it is muted. */
  readonly mutes = new Map<string, { from: number; until: number }>();
  private readonly byMachine = new Map<object, Request[]>();

  constructor(private readonly view) {}

  /** Also those that are over, the oldest first. */
  of = (machine): Request[] => this.byMachine.get(machine) ?? [];

  standing = (machine) => this.of(machine).filter(({ isOver, isDismissed }) => !isOver && !isDismissed);

  machines = () => [...this.byMachine.keys()];

  add(machine, request: Omit<Request, 'from'>) {
    const added = { from: this.view.now(), ...request };
    this.byMachine.set(machine, [...this.of(machine), added]);
    this.view.tell('requestChanged', machine);
    return added;
  }

  change(machine, which: (request: Request) => unknown, changes: Partial<Request>) {
    const changed = this.of(machine).filter((request) => !request.isOver && which(request));
    for (const request of changed) Object.assign(request, changes);
    if (changed.length > 0) this.view.tell('requestChanged', machine);
  }

  end(machine, which: (request: Request) => unknown) {
    this.change(machine, which, { isOver: true });
  }

  /** How long ago the first request of this kind was made. NaN if none was. */
  ageOfFirst = (machine, which: (request: Request) => unknown) => this.view.now() - this.of(machine).find(which)?.from;

  /** A person's mark wins over reports. `muteLag` overlooks the mutes that are younger than that. */
  wishFor(machine, { muteLag = 0, excuse = undefined } = {}): Wish {
    const { removal } = this.view.world.config;
    const standing = this.standing(machine).filter(
      (request) => !this.isMuted(request, muteLag) && (request.excuse ?? excuse) === excuse,
    );
    const [marks, reports] = ['person', 'source'].map((who) => standing.filter(({ by }) => by === who));
    const isByPerson = marks.length > 0;
    const isUrgent = standing.some(({ by }) => by === 'aws') || machine?.state === 'Terminating:Wait';
    const markedMode = MODES.findLast((name) => marks.some(({ mode }) => mode === name)) ?? removal.mode;
    const modes = isByPerson ? [markedMode] : reports.map(({ mode = removal.mode }) => mode);
    // Another tool's taint names no remedy, so it does not change one that has begun.
    const named = marks.filter(({ remedy }) => remedy);
    const deciding = !isByPerson ? reports : named.length > 0 ? named : [...marks, ...reports.filter(isBegun)];
    const remedies = deciding.map(({ remedy = removal.remedy }) => remedy);
    return {
      modes: [...modes, ...(modes.length > 0 ? this.escalations(machine) : []), ...(isUrgent ? ['drain'] : [])],
      remedies: isUrgent && !isByPerson ? [...remedies, 'replace'] : remedies,
      isByPerson,
      isUrgent,
      isForced: isByPerson && markedMode === 'force',
      isUncertain: standing.every(({ time, isHeard, mayBeAnswered }) => mayBeAnswered || (time && !isHeard)),
    };
  }

  private isMuted({ name, isBegun }: Request, lag: number) {
    const { from, until } = this.mutes.get(name) ?? {};
    return !isBegun && this.view.now() >= from + lag && this.view.now() < until;
  }

  /** A mark that is changed, or a report that flaps, keeps the age of the first. */
  private escalations(machine) {
    const { onTimeout, waitTimeout, drainTimeout, mode: usual } = this.view.world.config.removal;
    if (onTimeout !== 'escalate') return [];
    const pastWait = this.ageOfFirst(machine, Boolean) - waitTimeout;
    const draining = this.ageOfFirst(machine, ({ mode = usual }) => EVICTING.includes(mode));
    const isPastDrain = [pastWait, draining].some((age) => age > drainTimeout);
    return [...(pastWait > 0 ? ['drain'] : []), ...(isPastDrain ? ['force'] : [])];
  }
}

const isBegun = (request: Request) => request.isBegun;
