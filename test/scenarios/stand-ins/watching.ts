import { MINUTE } from '../../../shared/basics/time.js';

/** Each change in what `look` gives, over the next `ms`. */
export async function changesOf(world, look, ms = 10 * MINUTE) {
  const seen = [];
  world.onTick = async () => {
    const value = await look();
    if (value !== seen.at(-1)) seen.push(value);
  };
  await world.advance(ms);
  return seen;
}
