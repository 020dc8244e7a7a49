import { SECOND } from '../../shared/basics/time.js';
import type { Timeline } from '../timeline.js';
import type { Api } from './api.js';
import { isFinished, volumeClaimsOf } from './matching.js';
import { CSI_DRIVER, volumeIdOf } from './objects.js';
import { scriptOf } from './script.js';
import type { Pod } from './types.js';

const USUAL_UNMOUNT_TIME = 20 * SECOND;

interface Mount {
  unmountTakes: number;
  unusedSince?: number;
}

/** Keeps each Node's `volumesInUse` and `volumesAttached`. A volume stays there for a while after its pod has gone. */
export class Volumes {
  /** By node, then by the volume's unique name. */
  private readonly mounts = new Map<string, Map<string, Mount>>();

  constructor(
    private readonly api: Api,
    private readonly clock: Timeline,
  ) {}

  /** The nodes in `silent` report nothing, so they unmount nothing. */
  async report(pods: readonly Pod[], silent: ReadonlySet<string>): Promise<void> {
    const changed = new Set<string>();
    const inUse = new Set<Mount>();
    for (const pod of pods.filter((each) => each.spec.volumes && !isFinished(each))) {
      const { nodeName = '' } = pod.spec;
      const mounts = this.mounts.get(nodeName) ?? new Map<string, Mount>();
      this.mounts.set(nodeName, mounts);
      for (const claim of volumeClaimsOf(pod)) {
        const name = `kubernetes.io/csi/${CSI_DRIVER}^${volumeIdOf(claim)}`;
        if (!mounts.has(name)) changed.add(nodeName);
        const mount = { unmountTakes: scriptOf(pod).unmountTakes ?? USUAL_UNMOUNT_TIME };
        mounts.set(name, mount);
        inUse.add(mount);
      }
    }
    for (const [nodeName, mounts] of this.mounts) {
      if (silent.has(nodeName)) continue;
      for (const [name, mount] of mounts) {
        if (inUse.has(mount)) continue;
        mount.unusedSince ??= this.clock.now();
        if (!this.clock.hasCome(mount.unusedSince + mount.unmountTakes)) continue;
        mounts.delete(name);
        changed.add(nodeName);
      }
      if (!changed.has(nodeName)) continue;
      const volumesInUse = [...mounts.keys()];
      const volumesAttached = volumesInUse.map((name) => ({ name, devicePath: '' }));
      await this.api.patchNodeStatus(nodeName, { volumesInUse, volumesAttached });
    }
  }

  forget(nodeName: string): void {
    this.mounts.delete(nodeName);
  }
}
