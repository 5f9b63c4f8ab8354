// What moves: portals, players and their transfers, over a cached picture of the scenery.

import { duration } from "./panels.js";
import { World, arrange, font, paint } from "./scenery.js";

const PORTAL = "#b79bff";
const REJECTED = "#ff6b7d";
const MARK_MS = 2200;
const MAX_MARKS = 40;
// Names and trails would hide a larger crowd than this.
const MAX_DETAILED = 80;
const TAG_ROWS = 3;
const TAG_HEIGHT = 13;
// A step of more than this share of a world is a respawn or a teleport.
const JUMP_SHARE = 0.15;

export class WorldMap {
  servers = new Map();
  #worlds = new Map();
  #marks = [];
  #taken = [];
  #scenery = document.createElement("canvas");
  #size = "";

  constructor(canvas, crowd) {
    Object.assign(this, { canvas, crowd, pen: canvas.getContext("2d") });
  }

  setLayout(layout) {
    this.layout = layout;
    this.#worlds = new Map(layout.worlds.map((each) => [each.name, new World(each, layout)]));
    this.#size = "";
  }

  mark(transfer) {
    this.#marks = [...this.#marks, { ...transfer, shownAt: performance.now() }].slice(-MAX_MARKS);
  }

  draw(now) {
    if (!this.#worlds.size || !this.canvas.clientWidth) return;
    this.#fit();
    const { pen, canvas } = this;
    pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    pen.drawImage(this.#scenery, 0, 0, canvas.clientWidth, canvas.clientHeight);
    this.#worlds.forEach((world) => this.#drawShardNames(world));
    this.layout.portals.forEach((portal) => this.#drawPortal(portal, now));
    const heads = new Map();
    const isDetailed = this.crowd.players.size <= MAX_DETAILED;
    for (const [id, player] of this.crowd.players) {
      const path = this.crowd.path(player, now, (from, to) => this.#isJump(from, to));
      const world = this.#worlds.get(path[0]?.world);
      if (!world) continue;
      if (world.include(path[0])) this.#size = "";
      heads.set(id, world.point(path[0]));
      this.#drawPlayer(world, path, isDetailed);
    }
    this.#taken = [];
    this.#marks = this.#marks.filter((each) => now - each.shownAt < MARK_MS);
    for (const mark of this.#marks) if (heads.has(mark.player)) this.#drawMark(mark, heads.get(mark.player), now);
    if (isDetailed) heads.forEach(([x, y], id) => this.#tag(this.crowd.players.get(id).name, x, y - 14, -1, "#e3eaf7", font(11, 500)));
  }

  #fit() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const size = [width, height, devicePixelRatio].join();
    if (size === this.#size) return;
    this.#size = size;
    for (const canvas of [this.canvas, this.#scenery]) {
      [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
      canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    }
    arrange([...this.#worlds.values()], width, height);
    this.#worlds.forEach((world) => paint(this.#scenery.getContext("2d"), world, this.layout.colours));
  }

  #isJump(from, to) {
    const world = this.#worlds.get(from.world);
    return !world || from.world !== to.world || Math.hypot(to.x - from.x, to.y - from.y) > JUMP_SHARE * world.width;
  }

  #drawShardNames(world) {
    const taken = [];
    for (const { name, region } of world.shards) {
      const [left, top, width, height] = world.rectangle(region);
      const server = this.servers.get(name);
      const note = !server?.online ? "offline" : server.draining ? "draining" : server.players;
      const x = left + width / 2;
      let y = top + height - 14;
      while (taken.some((each) => Math.abs(each.x - x) < 90 && Math.abs(each.y - y) < 17)) y -= 18;
      taken.push({ x, y });
      this.#label(`${name} · ${note}`, x, y, server?.online ? this.layout.colours.get(name) : REJECTED, font(14, 600));
    }
  }

  #drawPortal({ entrance, exit }, now) {
    const { pen } = this;
    const [from, to] = [entrance, exit].map((each) => this.#worlds.get(each.world));
    const [left, top, width, height] = from.rectangle(entrance);
    const [startX, startY, endX, endY] = [left + width / 2, top + height / 2, ...to.point(exit)];
    pen.save();
    Object.assign(pen, { strokeStyle: PORTAL, fillStyle: `${PORTAL}38`, lineWidth: 1.5, lineCap: "round" });
    pen.beginPath();
    pen.roundRect(left + 2, top + 2, Math.max(4, width - 4), Math.max(4, height - 4), 6);
    pen.fill();
    pen.stroke();
    this.#circle(endX, endY, 9).stroke();
    this.#circle(endX, endY, 4).fill();
    pen.setLineDash([1, 8]);
    Object.assign(pen, { lineDashOffset: -now / 50, globalAlpha: 0.65, lineWidth: 2 });
    pen.beginPath();
    pen.moveTo(startX, startY);
    pen.quadraticCurveTo((startX + endX) / 2, (startY + endY) / 2 + (endX - startX) / 4, endX, endY);
    pen.stroke();
    pen.restore();
    if (width > 36) this.#label("portal", startX, startY + 4, PORTAL, font(11));
  }

  #drawPlayer(world, path, isDetailed) {
    const { pen } = this;
    const colourOf = (sample) => this.layout.colours.get(sample.shard) ?? REJECTED;
    const [x, y] = world.point(path[0]);
    for (let index = 1; isDetailed && index < path.length && path[index].fade > 0; index++) {
      const sample = path[index];
      Object.assign(pen, { strokeStyle: colourOf(sample), globalAlpha: 0.75 * sample.fade, lineWidth: 1 + 3 * sample.fade });
      pen.beginPath();
      pen.moveTo(...world.point(path[index - 1]));
      pen.lineTo(...world.point(sample));
      pen.stroke();
    }
    Object.assign(pen, { fillStyle: colourOf(path[0]), globalAlpha: 0.18, strokeStyle: "#fff", lineWidth: 1.5 });
    this.#circle(x, y, isDetailed ? 11 : 5).fill();
    pen.globalAlpha = 1;
    this.#circle(x, y, isDetailed ? 5.5 : 2.5).fill();
    if (isDetailed) pen.stroke();
  }

  #drawMark({ target, seconds, reason, shownAt }, [x, y], now) {
    const { pen } = this;
    const age = (now - shownAt) / MARK_MS;
    const colour = reason ? REJECTED : this.layout.colours.get(target);
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2, globalAlpha: 1 - age });
    this.#circle(x, y, 10 + 22 * Math.sqrt(age)).stroke();
    pen.globalAlpha = Math.min(1, 3 * (1 - age));
    this.#tag(reason ?? `→ ${target} in ${duration(seconds)}`, x, y + 26, 1, colour, font(12, 600));
    pen.globalAlpha = 1;
  }

  #circle(x, y, radius) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    return this.pen;
  }

  // A label that moves up (-1) or down (1) to clear the others. It is left out only if no row near its player is free.
  #tag(text, x, nearest, direction, colour, font) {
    this.pen.font = font;
    const reach = this.pen.measureText(text).width / 2 + 2;
    const rows = Array.from({ length: TAG_ROWS }, (_, row) => nearest + direction * row * TAG_HEIGHT);
    const beside = this.#taken.filter((each) => Math.abs(each.x - x) < each.reach + reach);
    const y = rows.find((row) => beside.every((each) => Math.abs(each.y - row) >= TAG_HEIGHT - 1));
    if (y === undefined) return;
    this.#taken.push({ x, y, reach });
    this.#label(text, x, y, colour, font);
  }

  #label(text, x, y, fillStyle, font) {
    Object.assign(this.pen, { font, fillStyle, textAlign: "center", strokeStyle: "#090d16c0", lineWidth: 3, lineJoin: "round" });
    this.pen.strokeText(text, x, y);
    this.pen.fillText(text, x, y);
  }
}
