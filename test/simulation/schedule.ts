import { MINUTE } from '../../shared/basics/time.js';

export const START = Date.UTC(2030, 0, 1);

/**
 * The sweeps. They come every minute while much happens. Later they are far apart, because a day of sweeps would take
 * too long to play.
 */
export class Schedule {
  private minutelyUntil = 0;
  private isOn = false;

  constructor(private readonly stage) {}

  /** Gives what went wrong. */
  async sweep() {
    const { world, run } = this.stage;
    const errors = [];
    for (const name of world.config.pools.length > 0 ? ['pools', 'reaper'] : ['reaper'])
      await run(name, { 'detail-type': 'Scheduled Event' }).catch((error) => errors.push(error.stack));
    return errors;
  }

  /** Sweeps every minute for at least this long. The two functions then overlap. */
  keepUpFor(time, firstIn = MINUTE) {
    const { world } = this.stage;
    this.minutelyUntil = Math.max(this.minutelyUntil, world.clock.now() + time);
    if (!this.isOn) world.after(firstIn, () => this.fire());
    this.isOn = true;
  }

  private fire() {
    const { world, run } = this.stage;
    this.isOn = world.clock.now() <= this.minutelyUntil;
    if (!this.isOn) return;
    for (const name of world.config.pools.length > 0 ? ['pools', 'reaper'] : ['reaper'])
      run(name, { 'detail-type': 'Scheduled Event' }).catch(() => {});
    world.after(MINUTE, () => this.fire());
  }
}
