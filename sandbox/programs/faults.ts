// What the command `sandbox` does: it breaks and mends things in a running sandbox, from a second terminal.
import { createServer, type Server } from 'node:http';
import type { Affinity } from 'kubernetes-types/core/v1.js';
import { messageOf } from '../../shared/basics/errors.js';
import { MINUTE } from '../../shared/basics/time.js';
import type { Group, Instance } from '../aws/groups.js';
import { aPod } from '../cluster/objects.js';
import { readBody } from '../net.js';
import type { World } from '../world.js';

const USAGE = `Usage:
  sandbox break|mend mounts NODE      new pods on the node cannot mount their volumes
  sandbox break|mend kubelet NODE     the node's kubelet is dead
  sandbox break|mend launches GROUP   the group's new instances never join
  sandbox break|mend image GROUP      a new launch template version, on whose nodes pods crash
  sandbox update GROUP                a new launch template version with a good image
  sandbox run NODE...                 for each name, a job with a volume that prefers that node
  sandbox instances GROUP             the group's instances, with their nodes, images and tags`;

type Command = (name: string) => string | Promise<string>;

export function preferring(node: string): Affinity {
  const preference = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node] }] };
  return { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } };
}

class Faults {
  private readonly mendsOfMounts = new Map<string, () => void>();
  private images = 1;
  private jobs = 0;

  constructor(private readonly world: World) {}

  readonly commands: Record<string, Command> = {
    'break mounts': (name) => {
      this.mendsOfMounts.get(name)?.();
      this.mendsOfMounts.set(name, this.world.breakPods({ failsWith: 'FailedMount', node: this.node(name) }));
      return `New pods on ${name} cannot mount their volumes. To start three: sandbox run ${name} ${name} ${name}`;
    },
    'mend mounts': (name) => {
      this.mendsOfMounts.get(this.node(name))?.();
      return `Mounts work on ${name}. A stuck pod starts at the kubelet's next try, within 2 minutes.`;
    },
    'break kubelet': (name) => this.world.killKubelet(this.node(name)).then(() => `The kubelet of ${name} is dead.`),
    'mend kubelet': (name) => this.world.reviveKubelet(this.node(name)).then(() => `The kubelet of ${name} runs.`),
    'break launches': (name) => {
      this.group(name).joins = false;
      return `New instances of ${name} never join.`;
    },
    'mend launches': (name) => {
      this.group(name).joins = true;
      return `New instances of ${name} join. Those that have not joined never will.`;
    },
    'break image': (name) => {
      const group = this.update(name);
      this.world.breakPods({ failsWith: 'CrashLoopBackOff', image: group.image });
      return `${launches(group)} Pods crash on that image.`;
    },
    'mend image': (name) => `${launches(this.update(name))} Nodes keep the image that they have.`,
    update: (name) => launches(this.update(name)),
    run: (name) => this.runJob(this.node(name)),
    instances: (name) => this.group(name).instances.map(describeInstance).join('\n') || `${name} has no instances.`,
  };

  private node(name: string): string {
    const names = [...this.world.kubelet.shown.keys()].map(({ nodeName }) => nodeName);
    if (!names.includes(name)) throw new Error(`There is no node ${name}. The nodes are ${names.join(', ')}.`);
    return name;
  }

  private group(name: string): Group {
    const { groups } = this.world.autoScaling;
    const group = groups.find((each) => each.name === name);
    if (!group)
      throw new Error(`There is no group ${name}. The groups are ${groups.map((each) => each.name).join(', ')}.`);
    return group;
  }

  private update(name: string): Group {
    const group = this.group(name);
    this.world.autoScaling.newTemplateVersion(group, { image: `ami-${String(++this.images).padStart(17, '0')}` });
    return group;
  }

  /** A real Job, so that its pod has a successor elsewhere when it is evicted. */
  private async runJob(node: string): Promise<string> {
    const name = `job-${++this.jobs}`;
    await this.world.addVolume(name, { storageClass: 'ebs' });
    const affinity = preferring(node);
    const { metadata, spec } = aPod({ volume: name, runsFor: 15 * MINUTE, spec: { affinity, restartPolicy: 'Never' } });
    const template = { metadata: { annotations: metadata.annotations }, spec };
    await this.world.create('jobs', { metadata: { name, namespace: 'default' }, spec: { template } });
    // No garbage collector runs, so deleting the Job alone would leave its pod.
    return `${name} prefers ${node}, and runs for 15 minutes. To end it: kubectl delete job,pod -l job-name=${name}`;
  }
}

const launches = ({ name, templateVersion, image }: Group): string =>
  `${name} now launches version ${templateVersion} of its template, with ${image}.`;

const describeInstance = ({ id, nodeName, state, image, tags }: Instance): string =>
  [[id, nodeName, state, image].join('  '), ...Object.entries(tags).map(([key, value]) => `    ${key}=${value}`)].join(
    '\n',
  );

/** Takes the command's arguments as a JSON list, and answers with what to print. */
export function faultServer(world: World): Server {
  const { commands } = new Faults(world);
  return createServer(async (request, response) => {
    const lines: string[] = [];
    try {
      const words: string[] = JSON.parse(await readBody(request));
      const length = words[0] === 'break' || words[0] === 'mend' ? 2 : 1;
      const [, command] = Object.entries(commands).find(([key]) => key === words.slice(0, length).join(' ')) ?? [];
      if (!command || words.length <= length) throw new Error(USAGE);
      for (const name of words.slice(length)) lines.push(await command(name));
    } catch (error) {
      response.statusCode = 400;
      lines.push(messageOf(error));
    }
    response.end(lines.join('\n'));
  });
}
