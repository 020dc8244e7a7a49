import { gateLabel } from '../../../shared/names/gates.js';
import { OLDEST_LOOK, type View } from './view.js';

/** A gate's question, as its owner sees it: it stands from the label `waiting` until the label goes. */
interface Question {
  askedAt: number;
  withdrawnAt?: number;
}

interface Answer {
  gate: string;
  state: string;
  time: number;
  isLabel?: boolean;
}

/** No pod is evicted, no machine is ended and no rebooted node returns past a gate that its owner has not opened. */
export class GatesCheck {
  /** By instance id and gate, the oldest first. */
  private readonly questions = new Map<string, Question[]>();
  private readonly answers = new Map<object, Answer[]>();

  constructor(private readonly view: View) {}

  answered(machine, answer: Answer) {
    this.answers.set(machine, [...(this.answers.get(machine) ?? []), answer]);
    const isAfterReboot = this.gatesAt('afterReboot').some(({ name }) => name === answer.gate);
    if (isAfterReboot && answer.state === 'failed') this.view.tell('failedItsCheck', machine);
  }

  patched(machine, { before, after }) {
    for (const { name } of this.view.world.config.removal.gates) {
      const [was, is] = [before, after].map(({ metadata }) => metadata.labels[gateLabel(name)]);
      const isAskedNow = is === 'waiting' && was !== 'waiting';
      const known = this.questionsOf(machine, name);
      if (known.length > 0 && (isAskedNow || is === undefined)) known.at(-1).withdrawnAt ??= this.view.now();
      if (isAskedNow) this.questions.set(`${machine.id} ${name}`, [...known, { askedAt: this.view.now() }]);
    }
  }

  evicted({ metadata, spec }, call) {
    const machine = this.view.world.instanceOf(spec.nodeName);
    if (machine) this.requirePassed('beforeEmptying', machine, call, `${metadata.name} was evicted`);
  }

  terminated(machine, call) {
    // A machine whose Node has gone has no label to ask with.
    if (this.view.node(machine.nodeName)) this.rebooted(machine, call);
  }

  rebooted(machine, call) {
    for (const point of ['beforeEmptying', 'beforeRemedy'])
      this.requirePassed(point, machine, call, `${machine.nodeName} was taken down`);
  }

  leftReboot(machine, call) {
    this.requirePassed('afterReboot', machine, call, `${machine.nodeName} left its reboot`);
  }

  private gatesAt = (point) => this.view.world.config.removal.gates.filter(({ at }) => at === point);

  private questionsOf = (machine, name) => this.questions.get(`${machine.id} ${name}`) ?? [];

  /** The reaper dates a question by the look that led to it, which comes a moment before its label. */
  private isPassed(machine, { name, timeout, onTimeout }, { askedAt }: Question) {
    const opens = ({ gate, state, time, isLabel }: Answer) =>
      gate === name && state === 'open' && time >= askedAt - (isLabel ? 0 : OLDEST_LOOK);
    const hasTimedOut = onTimeout === 'continue' && this.view.now() - askedAt >= timeout - OLDEST_LOOK;
    return hasTimedOut || this.answers.get(machine)?.some(opens);
  }

  private requirePassed(point, machine, call, deed) {
    const { view } = this;
    // A pool's node may go as idle while a report stands here that its reboot has dismissed.
    const mayBeIdle = (wish) => machine.group.name === 'pool' && !wish.isByPerson && point !== 'afterReboot';
    const skipsGates = (wish) => wish.isForced || wish.isUrgent || mayBeIdle(wish);
    for (const gate of this.gatesAt(point)) {
      const question = this.questionsOf(machine, gate.name).at(-1);
      const isPassed = question && question.withdrawnAt === undefined && this.isPassed(machine, gate, question);
      if (!isPassed) view.requireWish(call, machine, skipsGates, `${deed} past the closed gate ${gate.name}`);
    }
  }
}
