import { formatDuration } from '../../shared/basics/time.js';
import type { Group, GroupOptions } from '../aws/groups.js';
import { serve } from '../endpoints.js';
import { Medic } from '../medic.js';
import { World } from '../world.js';

interface Setting {
  config?: object;
  group: GroupOptions;
  /** The reason codes that are worth a line. */
  shown?: string[];
}

interface Stage {
  world: World;
  medic: Medic;
  group: Group;
  say(text: string): void;
}

const firstSentence = (message: unknown): string => String(message).replace(/(\. (?=[A-Z])|\.$).*/, '');

/** Plays one part of the demo in a world of its own, and prints what node-medic decides. */
export async function story(title: string, setting: Setting, play: (stage: Stage) => Promise<void>): Promise<void> {
  console.log(`\n${title}`);
  const world = new World(setting.config);
  const { awsUrl, close } = await serve(world);
  const group = world.autoScaling.addGroup(setting.group);
  await world.start();
  const startedAt = world.clock.now();
  const say = (text: string): void =>
    console.log(`  ${formatDuration(world.clock.now() - startedAt).padStart(6)}  ${text}`);
  world.bus.onEvent = ({ detail: { name, reason, message } }) => {
    if (setting.shown?.includes(String(reason))) say(`${name}: ${firstSentence(message)}`);
  };
  world.kubelet.onJoin = (name) => name.startsWith(group.name) && say(`${name} is Ready`);
  await play({ world, medic: new Medic(world, awsUrl), group, say }).finally(close);
}
