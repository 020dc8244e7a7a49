import type { Suggestion } from '../names/commands.js';
import type { Runtime } from '../run/runtime.js';

export type Services = Pick<Runtime, 'kube' | 'clock' | 'autoScaling' | 'nodegroups' | 'ec2'>;

/** One thing to take back. */
export interface Undo {
  description: string;
  /** For what is left to a person. */
  suggestion?: Suggestion;
  run(): Promise<unknown>;
}
