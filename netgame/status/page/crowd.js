// Turns five reports a second from each shard into smooth motion, shown a little late.

const REPORT_MS = 200;
const DELAY_MS = 400;
const TRAIL_MS = 3500;
const FORGET_MS = 600;

export class Crowd {
  players = new Map();
  #reports = new Map();

  update(shards, now) {
    const reports = new Map();
    for (const [shard, positions] of Object.entries(shards)) {
      const text = JSON.stringify(positions);
      const last = this.#reports.get(shard);
      const isRepeat = last?.text === text && now - last.time < 2 * REPORT_MS;
      const time = isRepeat ? last.time : steady(last?.time, now);
      reports.set(shard, { text, time });
      if (!isRepeat) positions.forEach((each) => this.#add(each, shard, time));
    }
    this.#reports = reports;
    for (const [id, { samples }] of this.players) {
      while (samples.length > 1 && samples[0].time < now - DELAY_MS - TRAIL_MS) samples.shift();
      if (samples.at(-1).time < now - DELAY_MS - FORGET_MS) this.players.delete(id);
    }
  }

  #add({ player, name, loc }, shard, time) {
    if (!this.players.has(player)) this.players.set(player, { name, samples: [] });
    const { samples } = this.players.get(player);
    // Around a transfer, two shards report the same player at nearly the same time.
    if (!samples.length || time > samples.at(-1).time + REPORT_MS / 2) samples.push({ ...loc, shard, time });
  }

  // The player's recent path, newest first, with `fade` from 1 to 0. It ends at the latest jump.
  path({ samples }, now, isJump) {
    const time = now - DELAY_MS;
    const past = samples.filter((each) => each.time <= time).reverse();
    const [from, to] = [past[0], samples[past.length]];
    if (from && to && !isJump(from, to)) {
      const share = (time - from.time) / (to.time - from.time);
      past.unshift({ ...from, x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share, time });
    }
    const jump = past.findIndex((each, index) => index && isJump(each, past[index - 1]));
    return past.slice(0, jump < 0 ? past.length : jump).map((each) => ({ ...each, fade: 1 - (time - each.time) / TRAIL_MS }));
  }
}

// Reports are sent at an even pace, but polling finds them at an uneven one.
function steady(last, now) {
  const expected = last + REPORT_MS;
  return Math.abs(now - expected) < REPORT_MS ? expected + (now - expected) / 8 : now;
}
