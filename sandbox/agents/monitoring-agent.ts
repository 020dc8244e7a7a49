import { MINUTE, SECOND } from '../../shared/basics/time.js';
import type { Api } from '../cluster/api.js';
import type { Kubelet } from '../cluster/kubelet.js';
import type { Machine } from '../cluster/machine.js';
import { aCondition } from '../cluster/objects.js';
import type { Timeline } from '../timeline.js';

const GPU_CONDITION = 'AcceleratedHardwareReady';
const RESTART_TIME = 15 * SECOND;
const HEALTH_CHECK_PERIOD = 5 * MINUTE;
/** The XIDs that DCGM's health check notices too. */
const CHECKED_XIDS = [48, 64, 74, 79, 95, 119, 120, 140];

export interface Persistence {
  /** The fault survives a reboot, and the agent finds it again this long after its restart. */
  recursAfter?: number;
}

export interface Finding extends Persistence {
  /** The condition, such as `NetworkingReady`. */
  type: string;
  reason: string;
  message?: string;
  /** The reason with which the next health check overwrites this one. */
  overwrittenWith?: string;
}

/** The agent on one node that has had a finding. */
interface Agent {
  boot: number;
  /** Its health checks count from here. */
  startedAt: number;
  restartsAt?: number;
  /** Since its last start. */
  findings: Finding[];
  due: { at: number; finding: Finding }[];
}

/** The EKS node monitoring agent, written from its source. Only its restart makes a condition `True` again. */
export class MonitoringAgent {
  private readonly agents = new Map<Machine, Agent>();

  constructor(
    private readonly api: Api,
    private readonly kubelet: Kubelet,
    private readonly clock: Timeline,
  ) {}

  async detect(nodeName: string, finding: Finding): Promise<void> {
    const [machine, look] = [...this.kubelet.shown].find(([each]) => each.nodeName === nodeName) ?? [];
    if (!machine || !look) throw new Error(`there is no node ${nodeName}`);
    // The first health check comes well within its period, and so before a rule's usual `for` is over.
    const startedAt = this.clock.now() - 3 * MINUTE;
    const agent = this.agents.get(machine) ?? { boot: look.boot, startedAt, findings: [], due: [] };
    this.agents.set(machine, agent);
    await this.report(nodeName, agent, finding);
  }

  detectXid(nodeName: string, xid: number, persistence: Persistence = {}): Promise<void> {
    return this.detect(nodeName, {
      type: GPU_CONDITION,
      reason: `NvidiaXID${xid}Error`,
      message: `detected XID-${xid} on the instance`,
      overwrittenWith: CHECKED_XIDS.includes(xid) ? `DCGMHealthCode${xid === 48 ? 4 : 120}` : undefined,
      ...persistence,
    });
  }

  /** As when someone deletes the agent's pod. */
  restart(nodeName: string): void {
    for (const [machine, agent] of this.agents) if (machine.nodeName === nodeName) agent.restartsAt = this.clock.now();
    this.clock.touch();
  }

  async tick(): Promise<void> {
    for (const [machine, agent] of this.agents) {
      const look = this.kubelet.shown.get(machine);
      if (!look) this.agents.delete(machine);
      if (look?.ready !== 'True') continue;
      if (look.boot > agent.boot)
        Object.assign(agent, { boot: look.boot, restartsAt: this.clock.now() + RESTART_TIME });
      if (agent.restartsAt !== undefined) {
        if (!this.clock.hasCome(agent.restartsAt)) continue;
        await this.startAfresh(machine.nodeName, agent);
      }
      const due = agent.due.filter(({ at }) => this.clock.hasCome(at));
      agent.due = agent.due.filter((each) => !due.includes(each));
      for (const { finding } of due) await this.report(machine.nodeName, agent, finding);
    }
  }

  private async startAfresh(nodeName: string, agent: Agent): Promise<void> {
    const now = this.clock.now();
    const lasting = [...agent.findings, ...agent.due.map(({ finding }) => finding)].filter(
      ({ recursAfter }) => recursAfter !== undefined,
    );
    for (const type of new Set(agent.findings.map((finding) => finding.type))) {
      if (lasting.some((finding) => finding.type === type && finding.recursAfter === 0)) continue;
      const reason = type === GPU_CONDITION ? 'NvidiaGPUIsReady' : type.replace(/Ready$/, 'IsReady');
      await this.api.putCondition(nodeName, aCondition(type, 'True', this.kubelet.timeOn(nodeName), reason));
    }
    const due = lasting.map((finding) => ({ at: now + (finding.recursAfter ?? 0), finding }));
    Object.assign(agent, { startedAt: now, restartsAt: undefined, findings: [], due });
  }

  /** The last finding gives the reason, the first gives the time, and the message has them all. */
  private async report(nodeName: string, agent: Agent, finding: Finding): Promise<void> {
    const { type, reason, overwrittenWith } = finding;
    const earlier = agent.findings.filter((each) => each.type === type);
    agent.findings.push(finding);
    const message = [...new Set([...earlier, finding].map((each) => each.message ?? each.reason))].join('; ');
    const shown = (await this.api.node(nodeName))?.status.conditions?.find((each) => each.type === type);
    const condition = (earlier.length > 0 && shown) || aCondition(type, 'False', this.kubelet.timeOn(nodeName));
    await this.api.putCondition(nodeName, { ...condition, status: 'False', reason, message });
    if (!overwrittenWith) return;
    const now = this.clock.now();
    const at = now + HEALTH_CHECK_PERIOD - ((now - agent.startedAt) % HEALTH_CHECK_PERIOD);
    agent.due.push({ at, finding: { type, reason: overwrittenWith, message: 'DCGM detected issues' } });
  }
}
