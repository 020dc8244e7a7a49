import type { Runtime } from '../run/runtime.js';

export type Services = Pick<Runtime, 'kube' | 'clock' | 'autoScaling' | 'nodegroups' | 'ec2'>;

/** One thing to take back. */
export interface Undo {
  description: string;
  run(): Promise<unknown>;
}
