// What moves: portals, players and their transfers, over a cached picture of the scenery.

import { Camera, distance } from "./camera.js";
import { BAD, DIM, MOODS, TEXT, WARY } from "./colours.js";
import { byId, coloured, duration, fill, make } from "./dom.js";
import { Labels } from "./labels.js";
import { World, arrange, paint } from "./scenery.js";

const PORTAL = "#b79bff";
const MARK_MS = 2200;
const MAX_MARKS = 24;
const MAX_CAPTIONS = 2;
// Names, trails and captions are drawn only while each player in view has this many square pixels of the map.
const ROOMY_PIXELS = 5000;
const MAX_DETAILED = 80;
// A search that finds more than this in a crowd only rings them.
const MAX_NAMED = 5;
const REACH_PIXELS = 22;
// A step of more than this share of a world is a respawn or a teleport.
const JUMP_SHARE = 0.15;
// This often, a world is fitted to its players again if they need no more than that share of its area.
const [SHRINK_MS, SHRINK_SHARE] = [5000, 0.05];

export class WorldMap {
  // While it is false, the map stays as it last was.
  isLive = false;
  // The UUIDs that a search has found.
  found = new Set();
  #chosen = null;
  #servers = new Map();
  #worlds = new Map();
  // Of the players that were last drawn, by UUID.
  #heads = new Map();
  #marks = [];
  #now = 0;
  #shrinkAt = 0;
  #isDetailed = true;
  #scenery = document.createElement("canvas");
  // All that the scenery was painted from, and the part of that which the servers decide.
  #painted = "";
  #states = "";

  // `pressed` is given the UUID of a player who is pressed.
  constructor(canvas, crowd, pressed) {
    Object.assign(this, { canvas, crowd, pen: canvas.getContext("2d") });
    const press = (point) => {
      const away = ([, head]) => distance(head.point, point);
      const [nearest] = [...this.#heads].filter((each) => away(each) < REACH_PIXELS).sort((a, b) => away(a) - away(b));
      if (nearest) pressed(nearest[0]);
    };
    this.camera = new Camera(canvas, press, () => this.#heads.get(this.#chosen)?.point);
  }

  setLayout(layout) {
    this.layout = layout;
    this.#worlds = new Map(layout.worlds.map((each) => [each.name, new World(each, layout)]));
    this.#painted = "";
    byId("stage").style.setProperty("--worlds", layout.worlds.length);
    const key = ({ name }) => coloured(make("li", "name", name), layout.colours.get(name));
    fill(byId("colours"), layout.shards.filter((each) => each.region), ({ name }) => name + layout.colours.get(name), key);
  }

  setServers(servers) {
    this.#servers = new Map(servers.map((each) => [each.name, each]));
    this.#states = servers.map((each) => [each.name, each.online, each.draining, each.state === "silent"].join()).sort().join();
  }

  mark(transfers) {
    this.#marks = [...this.#marks, ...transfers.map((each) => ({ ...each, shownAt: performance.now() }))].slice(-MAX_MARKS);
  }

  choose(player) {
    this.#chosen = player;
    const point = this.#heads.get(player)?.point;
    if (point && !this.#isInView(point)) this.camera.moveBy(this.width / 2 - point[0], this.height / 2 - point[1]);
  }

  placeOf(player) {
    return this.#heads.get(player)?.path[0];
  }

  draw() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    if (!this.#worlds.size || !this.width || !this.height) return;
    if (this.isLive) this.#now = performance.now();
    if (this.#now >= this.#shrinkAt) this.#shrink();
    this.#fit();
    const { pen, width, height } = this;
    const labels = new Labels(pen, width, height);
    pen.clearRect(0, 0, width, height);
    pen.drawImage(this.#scenery, 0, 0, width, height);
    const visible = this.#locatePlayers();
    const sought = visible.filter(({ id }) => this.#isSought(id));
    // Labels are added in the order of their claim to a place.
    sought.forEach(({ point }) => labels.keepClear(point, 13));
    for (const { name, point: [x, y] } of sought.length <= MAX_NAMED || this.#isDetailed ? sought : []) {
      labels.add([name], x, [y - 24, y + 24], { colour: "#fff", size: 13, isBacked: true });
    }
    this.#worlds.forEach((world) => this.#labelWorld(world, labels));
    this.#worlds.forEach((world) => this.#labelShards(world, labels));
    this.#drawBrokenLinks();
    this.layout.portals.forEach((portal) => this.#drawPortal(portal, labels));
    visible.forEach((head) => this.#drawPlayer(head));
    sought.forEach((head) => this.#drawFound(head));
    if (this.#isDetailed) visible.forEach(({ point }) => labels.keepClear(point, 4));
    for (const { id, name, point: [x, y] } of this.#isDetailed ? visible : []) {
      if (!this.#isSought(id)) labels.add([name], x, [y - 16, y + 16], { colour: TEXT, size: 11, weight: 500 });
    }
    this.#drawMarks(labels);
    labels.draw();
  }

  // Open ground has grown to hold everyone who was ever on it, and those who were far away may have left.
  #shrink() {
    this.#shrinkAt = this.#now + SHRINK_MS;
    for (const each of this.layout.worlds) {
      const [world, fresh] = [this.#worlds.get(each.name), new World(each, this.layout)];
      for (const head of this.#heads.values()) if (head.world === world) fresh.include(head.path[0]);
      if (fresh.width * fresh.height > SHRINK_SHARE * world.width * world.height) continue;
      this.#worlds.set(each.name, fresh);
      this.#painted = "";
    }
  }

  #fit() {
    const { width, height, camera } = this;
    const painted = [width, height, devicePixelRatio, camera.zoom, camera.x, camera.y, this.#states].join();
    if (painted === this.#painted) return;
    this.#painted = painted;
    for (const canvas of [this.canvas, this.#scenery]) {
      [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
      canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    }
    arrange([...this.#worlds.values()], width, height, camera);
    this.#worlds.forEach((world) => paint(this.#scenery.getContext("2d"), world, this.layout.colours, this.#servers));
  }

  #isInView([x, y]) {
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  #isSought(id) {
    return this.#chosen ? id === this.#chosen : this.found.has(id);
  }

  // The part of a box that is in view, as for fillRect.
  #inView(world, box) {
    const [x, y, width, height] = world.rectangle(box);
    const [left, top] = [Math.max(0, x), Math.max(0, y)];
    return [left, top, Math.min(this.width, x + width) - left, Math.min(this.height, y + height) - top];
  }

  // Returns those who are in view.
  #locatePlayers() {
    const isJump = (from, to) => {
      const world = this.#worlds.get(from.world);
      return !world || from.world !== to.world || Math.hypot(to.x - from.x, to.y - from.y) > JUMP_SHARE * world.width;
    };
    this.#heads.clear();
    for (const [id, player] of this.crowd.players) {
      const path = this.crowd.path(player, this.#now, isJump, this.#isDetailed || id === this.#chosen);
      const world = this.#worlds.get(path[0]?.world);
      if (!world) continue;
      if (world.include(path[0])) this.#painted = "";
      this.#heads.set(id, { id, name: player.name, path, world, point: world.point(path[0]) });
    }
    const visible = [...this.#heads.values()].filter((each) => this.#isInView(each.point));
    const most = Math.min(MAX_DETAILED, (this.width * this.height) / ROOMY_PIXELS);
    // A crowd near the limit must not make the names flicker.
    this.#isDetailed = visible.length <= (this.#isDetailed ? most : 0.85 * most);
    return visible;
  }

  #labelWorld({ name, x, y, width, scale }, labels) {
    labels.add([name], x + (width * scale) / 2, [y - 13], { colour: TEXT, size: 14 });
  }

  #labelShards(world, labels) {
    for (const { name, region } of world.shards) {
      const [left, top, width, height] = this.#inView(world, region);
      const { state, players } = this.#servers.get(name) ?? {};
      if (width <= 0 || height <= 0 || !state) continue;
      const colour = { bad: BAD, wary: WARY }[MOODS[state]] ?? this.layout.colours.get(name);
      const texts = state === "online" ? [`${name} · ${players}`, name] : [`${name} · ${state}`];
      const rows = [14, 35, 56].map((rise) => top + height - rise);
      labels.add(texts, left + width / 2, rows, { colour, size: this.width < 600 ? 11 : 13, room: width, isBacked: true });
    }
  }

  #drawBrokenLinks() {
    const { pen } = this;
    const middles = new Map();
    for (const world of this.#worlds.values()) {
      for (const { name, region } of world.shards) {
        const [left, top, width, height] = world.rectangle(region);
        middles.set(name, [left + width / 2, top + height / 2]);
      }
    }
    pen.save();
    Object.assign(pen, { strokeStyle: BAD, lineWidth: 3 });
    pen.setLineDash([9, 6]);
    for (const [name, middle] of middles) {
      for (const other of Object.keys(this.#servers.get(name)?.missing_links ?? {})) {
        const isMutual = name < other && middles.has(other) && Object.hasOwn(this.#servers.get(other)?.missing_links ?? {}, name);
        if (isMutual) pen.stroke(new Path2D(`M${middle}L${middles.get(other)}`));
      }
    }
    pen.restore();
  }

  #drawPortal({ entrance, exit }, labels) {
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
    this.#circle([endX, endY], 9).stroke();
    this.#circle([endX, endY], 4).fill();
    pen.setLineDash([1, 8]);
    Object.assign(pen, { lineDashOffset: -this.#now / 50, globalAlpha: 0.65, lineWidth: 2 });
    pen.beginPath();
    pen.moveTo(startX, startY);
    pen.quadraticCurveTo((startX + endX) / 2, (startY + endY) / 2 + (endX - startX) / 4, endX, endY);
    pen.stroke();
    pen.restore();
    if (width > 36) labels.add(["portal"], startX, [startY], { colour: PORTAL, size: 11, weight: 400 });
  }

  // A silent shard's players are where it last said.
  #colourOf({ shard }) {
    return this.#servers.get(shard)?.state === "silent" ? DIM : (this.layout.colours.get(shard) ?? DIM);
  }

  #drawPlayer({ world, path, point }) {
    const { pen } = this;
    for (let index = 1; index < path.length && path[index].fade > 0; index++) {
      const sample = path[index];
      Object.assign(pen, { strokeStyle: this.#colourOf(sample), globalAlpha: 0.75 * sample.fade, lineWidth: 1 + 3 * sample.fade });
      pen.beginPath();
      pen.moveTo(...world.point(path[index - 1]));
      pen.lineTo(...world.point(sample));
      pen.stroke();
    }
    pen.globalAlpha = 1;
    pen.fillStyle = this.#colourOf(path[0]);
    this.#circle(point, this.#isDetailed ? 5.5 : this.width < 600 ? 2.2 : 3).fill();
    if (this.#isDetailed) Object.assign(pen, { strokeStyle: "#fff", lineWidth: 1.5 }).stroke();
  }

  #drawFound(head) {
    const { pen } = this;
    pen.fillStyle = this.#colourOf(head.path[0]);
    this.#circle(head.point, 5.5).fill();
    for ([pen.strokeStyle, pen.lineWidth] of [["#000", 6], ["#fff", 2.5]]) this.#circle(head.point, 11).stroke();
  }

  #drawMarks(labels) {
    const { pen } = this;
    this.#marks = this.#marks.filter((each) => this.#now - each.shownAt < MARK_MS);
    for (const [index, { player, target, seconds, why, shownAt }] of this.#marks.entries()) {
      const point = this.#heads.get(player)?.point;
      if (!point) continue;
      const age = Math.max(0, (this.#now - shownAt) / MARK_MS);
      const colour = why ? BAD : this.#colourOf({ shard: target });
      Object.assign(pen, { strokeStyle: colour, lineWidth: this.#isDetailed ? 2 : 1.2, globalAlpha: 1 - age });
      this.#circle(point, (this.#isDetailed ? 10 : 3.5) * (1 + 2 * Math.sqrt(age))).stroke();
      const isCaptioned = this.#isDetailed && this.width >= 600 && index >= this.#marks.length - MAX_CAPTIONS;
      if (isCaptioned) labels.add([why ?? `→ ${target} in ${duration(seconds)}`], point[0], [point[1] + 22, point[1] - 32], { colour, size: 12 });
    }
    pen.globalAlpha = 1;
  }

  #circle([x, y], radius) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    return this.pen;
  }
}
