import { SECOND } from '../../shared/basics/time.js';
import type { Api } from '../cluster/api.js';
import type { Kubelet } from '../cluster/kubelet.js';
import type { Hardware, Machine } from '../cluster/machine.js';
import type { WorkloadOptions } from '../cluster/objects.js';
import type { Timeline } from '../timeline.js';

const PLUGIN_LABEL = 'nvidia.com/gpu.deploy.device-plugin';
const DRIVER_TIME = 30 * SECOND;

/** The device plugin's DaemonSet. Like NVIDIA's own, it tolerates no taint but the GPUs'. */
export const DEVICE_PLUGIN = {
  name: 'nvidia-device-plugin',
  namespace: 'kube-system',
  spec: {
    nodeSelector: { [PLUGIN_LABEL]: 'true' },
    tolerations: [{ key: 'nvidia.com/gpu', operator: 'Exists', effect: 'NoSchedule' }],
  },
} satisfies WorkloadOptions;

/** One boot of a machine. */
interface Boot {
  number: number;
  /** Until the driver is loaded. */
  driverAt?: number;
}

/** NVIDIA's operator. It gives each GPU node the label that the device plugin selects. */
export class GpuOperator {
  /** With none, it is not installed. */
  groups: Hardware[] = [];
  /** At every boot the driver manager switches the plugin off, loads the driver, switches it on and uncordons the node. */
  managesDriver = false;
  private readonly boots = new WeakMap<Machine, Boot>();

  constructor(
    private readonly api: Api,
    private readonly kubelet: Kubelet,
    private readonly clock: Timeline,
  ) {}

  async tick(): Promise<void> {
    if (this.groups.length === 0) return;
    for (const [machine, look] of this.kubelet.shown) {
      if (!this.groups.includes(machine.group) || look.ready !== 'True' || this.kubelet.dead.has(machine.nodeName))
        continue;
      let boot = this.boots.get(machine);
      if (boot?.number !== look.boot) {
        boot = { number: look.boot, driverAt: this.managesDriver ? this.clock.now() + DRIVER_TIME : undefined };
        this.boots.set(machine, boot);
        await this.label(machine, this.managesDriver ? 'paused-for-driver-upgrade' : 'true');
      }
      if (boot.driverAt === undefined || !this.clock.hasCome(boot.driverAt)) continue;
      boot.driverAt = undefined;
      await this.label(machine, 'true');
      await this.api.patchNode(machine.nodeName, { spec: { unschedulable: null } });
    }
  }

  private label({ nodeName }: Machine, value: string): Promise<unknown> {
    return this.api.patchNode(nodeName, { metadata: { labels: { [PLUGIN_LABEL]: value } } });
  }
}
