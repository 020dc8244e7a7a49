import type { AwsOptions } from '../../shared/aws/connect.js';
import { InputError, messageOf } from '../../shared/basics/errors.js';
import { nameSome } from '../../shared/basics/text.js';
import { type Clock, SECOND, systemClock } from '../../shared/basics/time.js';
import { within } from '../../shared/basics/within.js';
import { type LoadedConfig, loadConfig } from '../../shared/config/load.js';
import { parseConfig } from '../../shared/config/parse.js';
import type { Config } from '../../shared/config/schema.js';
import { readDeployedConfig } from '../../shared/install/deployed-config.js';
import type { KubeClient } from '../../shared/kube/client.js';
import { hasStatus } from '../../shared/kube/errors.js';
import type { Advice } from '../../shared/names/commands.js';
import { asAdvice } from '../../shared/names/commands.js';
import type { Runtime } from '../../shared/run/runtime.js';
import { connectCluster, connectGroups } from '../../shared/run/services.js';
import { UnreadableError } from '../../shared/state/stored.js';
import type { CommonOptions } from '../terminal/command.js';
import { print, stderrLog, tell, wrap } from '../terminal/output.js';
import { aimed, type Target } from '../terminal/suggestions.js';
import { type Connection, connect } from './connect.js';
import { differingSettings, isSetting } from './differences.js';

/** Looking for credentials that are not there can take the SDK a while. */
const WAKE_PATIENCE = 5 * SECOND;

/** One command's connection to one cluster, and the configuration that it goes by. */
export class Session {
  readonly kube: KubeClient;
  /** The API server's time. Use it for every time that is stored or shown. */
  readonly clock: Clock;
  readonly aws: AwsOptions;
  /** Undefined before the first deployment, and if it cannot be read. */
  deployed?: Config;
  /** A configuration may be deployed, but it cannot be read. */
  isDeployedUnknown = false;

  private constructor(
    private readonly options: CommonOptions,
    /** The file, or else the defaults. */
    readonly local: LoadedConfig,
    private readonly connection: Connection,
  ) {
    this.kube = connection.kube;
    this.clock = connection.clock;
    this.aws = connection.aws;
  }

  /** Makes no call to the cluster yet. */
  static async connect(options: CommonOptions): Promise<Session> {
    const local = await loadConfig(options.config, options.cluster);
    return new Session(options, local, await connect({ ...options, cluster: local.config.cluster }));
  }

  /** For a command that goes by `config`. */
  static async open(options: CommonOptions): Promise<Session> {
    const session = await Session.connect(options);
    await session.readDeployed();
    if (session.hasSettings) session.warnIfDiffers('This command goes by the file.');
    return session;
  }

  /** The file if there is one, and else what is deployed. */
  get config(): Config {
    return this.hasSettings ? this.local.config : (this.deployed ?? this.local.config);
  }

  /** A file that only names the cluster asks for no settings of its own. */
  get hasSettings(): boolean {
    const keys = Object.keys(this.local.input).filter(isSetting);
    return this.options.config !== undefined || keys.length > 0;
  }

  /** A kubeconfig may lead elsewhere than the file says, so only the cluster's own word is believed then. */
  get clusterName(): string | undefined {
    return this.connection.context === undefined ? this.local.config.cluster : this.deployed?.cluster;
  }

  /** Such as `cluster prod`. */
  get where(): string {
    return this.clusterName ? `cluster ${this.clusterName}` : `the cluster of context ${this.connection.context}`;
  }

  async readDeployed(): Promise<void> {
    try {
      this.deployed = await readDeployedConfig(
        this.kube,
        parseConfig({}, () => 'defaults'),
      );
    } catch (error) {
      // This is the first call, so its path would only distract from why the cluster is out of reach.
      if (error instanceof Error && error.cause && !(error instanceof InputError))
        throw new Error(`cannot reach ${this.where}: ${messageOf(error.cause)}`, { cause: error });
      if (!hasStatus(error, 403) && !(error instanceof UnreadableError)) throw error;
      const cause = error instanceof UnreadableError ? messageOf(error) : 'you may not read it';
      this.isDeployedUnknown = true;
      tell(`warning: the deployed configuration is unknown: ${cause}.`);
    }
    if (this.options.cluster) this.assertIsCluster(this.options.cluster);
  }

  warnIfDiffers(consequence: string): void {
    if (!this.deployed) return;
    const keys = differingSettings(this.local.config, this.deployed);
    const subject = this.local.file ?? 'the default configuration';
    if (keys.length > 0)
      tell(`warning: ${subject} differs from the deployed configuration in ${nameSome(keys)}. ${consequence}`);
  }

  /** The same advice, with each command going to this cluster in the way that the user did. */
  readonly aim = <Item extends Advice>(advice: Item): Item => aimed(advice, this.target);

  /** The result of a command that changed something. A person sees the sentences even if a program gets the value. */
  conclude(value: object, sentences: readonly (string | Advice)[]): void {
    const lines = sentences.flatMap((sentence) => wrap(this.aim(asAdvice(sentence))));
    if ((this.options.output ?? 'text') !== 'text') tell(lines.join('\n'));
    print(this.options, value, () => lines);
  }

  /** For commands that need AWS too. */
  runtime(config: Config, cluster = this.local.config.cluster): Runtime {
    if (!cluster)
      throw new InputError(
        'this command needs the name of the EKS cluster: pass --cluster, or set cluster in node-medic.yaml',
      );
    this.assertIsCluster(cluster);
    const { kube, clock, aws } = this;
    const services = { ...connectCluster(cluster, clock, aws), ...connectGroups(cluster, aws), kube };
    return { ...services, config: { ...config, cluster }, clock, log: stderrLog, emit: () => undefined };
  }

  /** Gives whether it worked. Without AWS access the next sweep does the same, so a failure is only mentioned. */
  async wakeReaper(): Promise<boolean> {
    const woken = await this.wake('reaper');
    // With `watch` the reaper sees a change at once.
    if (!woken && !this.deployed?.removal.watch)
      tell('The reaper was not woken through AWS. Its next sweep is within a minute.');
    return woken;
  }

  async wake(target: 'reaper' | 'installer'): Promise<boolean> {
    const { cluster } = this.target;

    const wake = async (): Promise<boolean> => {
      if (cluster) await connectCluster(cluster, systemClock, this.aws).bus.wake(target);
      return cluster !== undefined;
    };
    const woken = await within(
      systemClock,
      WAKE_PATIENCE,
      wake().catch(() => false),
    );
    return woken === true;
  }

  private get target(): Target {
    const named = this.local.config.cluster;
    const { kubeconfig } = this.options;
    // The current context may have changed by the time that a command is pasted.
    const context = kubeconfig ? this.options.context : this.connection.context;
    return { cluster: named && (this.deployed?.cluster ?? named), kubeconfig, context };
  }

  private assertIsCluster(name: string): void {
    const { context } = this.connection;
    const actual = this.deployed?.cluster ?? name;
    if (context !== undefined && actual !== name)
      throw new InputError(`context ${context} leads to cluster ${actual}, not ${name}; check --cluster`);
  }
}
