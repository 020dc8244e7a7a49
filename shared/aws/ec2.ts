import type { StringMap } from '../basics/collections.js';
import type { AwsOptions } from './connect.js';
import type { Ec2Calls, Ec2Clients } from './ec2-calls.js';

/** The EC2 client is large and few configurations need it, so it is loaded by the first call. */
export class Ec2 {
  private calls?: Promise<Ec2Calls>;

  /** `clients` replaces the SDK's own. */
  constructor(
    private readonly options: AwsOptions,
    private readonly clients?: Ec2Clients,
  ) {}

  async reboot(instanceId: string): Promise<void> {
    await (await this.load()).reboot(instanceId);
  }

  async changeTags(instanceId: string, put: StringMap, remove: readonly string[]): Promise<void> {
    await (await this.load()).changeTags(instanceId, put, remove);
  }

  private load(): Promise<Ec2Calls> {
    this.calls ??= import('./ec2-calls.js').then(
      (loaded) => new loaded.Ec2Calls(this.clients ?? loaded.ec2Clients(this.options)),
    );
    return this.calls;
  }
}
