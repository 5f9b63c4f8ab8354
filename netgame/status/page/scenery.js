// What stands still: where each world lies on the canvas, and its floor, regions and walls.

import { BAD, WARY } from "./colours.js";

const MARGIN = 14;
const TITLE = 24;
const SMALLEST_SHARE = 0.6;
const [GRID_PIXELS, HATCH_PIXELS] = [24, 12];

function boundsOf(points) {
  const bounds = { left: Infinity, right: -Infinity, bottom: Infinity, top: -Infinity };
  for (const [x, y] of points) {
    [bounds.left, bounds.right] = [Math.min(bounds.left, x ?? Infinity), Math.max(bounds.right, x ?? -Infinity)];
    [bounds.bottom, bounds.top] = [Math.min(bounds.bottom, y ?? Infinity), Math.max(bounds.top, y ?? -Infinity)];
  }
  return bounds;
}

export class World {
  constructor({ name, outline }, { shards, portals, spawn }) {
    this.name = name;
    this.outline = outline.filter((each) => each.length);
    this.shards = shards.filter((each) => each.region?.world === name);
    const all = boundsOf(this.outline.flat());
    const here = (each) => each.world === name;
    const boxes = [...this.shards.map((each) => each.region), ...portals.map((each) => each.entrance)].filter(here);
    const places = [spawn, ...portals.map((each) => each.exit)].filter(here);
    // One polygon around the others and the spawn is the edge of the floor. Without one, the walls stand on open ground.
    const extent = JSON.stringify(boundsOf([...this.outline.flat(), ...places.map(({ x, y }) => [x, y])]));
    this.isEnclosed = this.outline.some((each) => JSON.stringify(boundsOf(each)) === extent);
    const corners = boxes.flatMap(({ x, y }) => [[x[0], y[0]], [x[1], y[1]]]);
    if (this.outline.length) Object.assign(this, all);
    else this.#surround([...corners, ...places.map(({ x, y }) => [x, y])]);
  }

  // Open ground grows to hold whoever walks off it. Returns whether it did.
  include({ x, y }) {
    if (this.isEnclosed || (x >= this.left && x <= this.right && y >= this.bottom && y <= this.top)) return false;
    this.#surround([[this.left, this.bottom], [this.right, this.top], [x, y]]);
    return true;
  }

  #surround(points) {
    const { left, right, bottom, top } = boundsOf(points);
    const [x, y] = [(left + right) / 2 || 0, (bottom + top) / 2 || 0];
    const reach = 0.65 * Math.max(right - left, top - bottom, 20);
    const [across, up] = [right - left, top - bottom].map((span) => Math.max(0.65 * span, 0.6 * reach));
    Object.assign(this, { left: x - across, right: x + across, bottom: y - up, top: y + up });
  }

  get width() { return this.right - this.left || 1; }
  get height() { return this.top - this.bottom || 1; }

  point({ x, y }) {
    return [this.x + (x - this.left) * this.scale, this.y + (this.top - y) * this.scale];
  }

  // The part of a box that is on the map, as the arguments of fillRect.
  rectangle(box) {
    const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
    const [left, right] = [box.x[0] ?? -Infinity, box.x[1] ?? Infinity].map((x) => clamp(x, this.left, this.right));
    const [bottom, top] = [box.y[0] ?? -Infinity, box.y[1] ?? Infinity].map((y) => clamp(y, this.bottom, this.top));
    return [...this.point({ x: left, y: top }), (right - left) * this.scale, (top - bottom) * this.scale];
  }
}

// Put the worlds in whichever number of rows draws them largest. They share a scale, unless one would be tiny.
export function arrange(worlds, width, height, camera) {
  const tallest = Math.max(...worlds.map((each) => each.height));
  const boost = (world) => Math.max(1, (SMALLEST_SHARE * tallest) / world.height);
  const widthOf = (row) => row.reduce((total, each) => total + each.width * boost(each), 0);
  const plans = worlds.map((_, index) => {
    const rows = [];
    for (let first = 0; first < worlds.length; first += index + 1) rows.push(worlds.slice(first, first + index + 1));
    const across = rows.map((row) => (width - 2 * MARGIN * row.length) / widthOf(row));
    return { rows, scale: Math.min((height / rows.length - MARGIN - TITLE - 12) / tallest, ...across) };
  });
  const { rows, scale } = plans.reduce((best, each) => (each.scale > best.scale ? each : best));
  rows.forEach((row, index) => {
    const gap = (width - widthOf(row) * scale) / row.length;
    let x = gap / 2;
    for (const world of row) {
      world.scale = Math.max(1e-9, scale * boost(world));
      world.x = x;
      world.y = ((index + 0.5) * height) / rows.length - (world.height * world.scale - TITLE) / 2;
      x += world.width * world.scale + gap;
      Object.assign(world, { x: world.x * camera.zoom + camera.x, y: world.y * camera.zoom + camera.y, scale: world.scale * camera.zoom });
    }
  });
}

export function paint(pen, world, colours, servers) {
  const [width, height] = [world.width * world.scale, world.height * world.scale];
  const [walls, floor] = [new Path2D(), new Path2D()];
  for (const polygon of world.outline) {
    polygon.forEach(([x, y], index) => walls[index ? "lineTo" : "moveTo"](...world.point({ x, y })));
    walls.closePath();
  }
  floor.addPath(walls);
  if (!world.isEnclosed) floor.rect(world.x, world.y, width, height);

  pen.save();
  pen.fillStyle = "#27324b";
  for (const polygon of world.outline) pen.fill(new Path2D(`M${polygon.map(([x, y]) => world.point({ x, y })).join("L")}`));
  pen.clip(floor, "evenodd");
  pen.fillStyle = "#0c1220";
  pen.fillRect(world.x, world.y, width, height);
  // Of an overlap, the first shard that is open takes the players, so it is painted last.
  const isOpen = ({ name }) => Boolean(servers.get(name)?.online && !servers.get(name).draining);
  for (const { name, region } of world.shards.toReversed().sort((a, b) => isOpen(a) - isOpen(b))) {
    const { online, draining, state } = servers.get(name) ?? {};
    const hatching = !online || state === "silent" ? BAD : draining ? WARY : null;
    paintRegion(pen, world.rectangle(region), colours.get(name), hatching);
  }
  pen.fillStyle = "#ffffff0a";
  for (let x = (width / 2) % GRID_PIXELS; x < width; x += GRID_PIXELS) pen.fillRect(Math.round(world.x + x), world.y, 1, height);
  for (let y = (height / 2) % GRID_PIXELS; y < height; y += GRID_PIXELS) pen.fillRect(world.x, Math.round(world.y + y), width, 1);
  Object.assign(pen, { shadowColor: "#000", shadowBlur: 16, lineWidth: 3, strokeStyle: "#000" });
  pen.stroke(walls);
  pen.restore();

  Object.assign(pen, { lineWidth: 1.5, lineJoin: "round", strokeStyle: "#7486ad" });
  pen.stroke(walls);
}

function paintRegion(pen, rectangle, colour, hatching) {
  pen.save();
  pen.beginPath();
  pen.rect(...rectangle);
  pen.clip();
  for ([pen.fillStyle, pen.globalAlpha] of [["#07090f", 1], [colour, hatching ? 0.04 : 0.16]]) pen.fill();
  Object.assign(pen, { globalAlpha: 1, shadowColor: colour, shadowBlur: hatching ? 0 : 30, lineWidth: 3, strokeStyle: hatching ?? colour });
  pen.stroke();
  if (hatching) {
    const { width, height } = pen.canvas;
    pen.beginPath();
    for (let x = 0; x < width + height; x += HATCH_PIXELS) {
      pen.moveTo(x, 0);
      pen.lineTo(x - height, height);
    }
    Object.assign(pen, { globalAlpha: 0.4, lineWidth: 1.5 }).stroke();
  }
  pen.restore();
}
