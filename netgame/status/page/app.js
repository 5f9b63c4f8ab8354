// Asks Zeus for news while the page is visible. Shards stop sending positions soon after it stops.

import { Crowd } from "./crowd.js";
import { WorldMap } from "./map.js";
import { showState, showStatus } from "./panels.js";

const STATUS_MS = 500;
const POSITIONS_MS = 100;
const PATIENCE_MS = 5000;
const COLOURS = ["#38d6f5", "#ffa23e", "#f277d4", "#7ee787", "#8fa5ff", "#ff8a70", "#d8e65c", "#4fe0c0"];

export const crowd = new Crowd();
const map = new WorldMap(document.getElementById("map"), crowd);
let layout = null;
let status = null;

async function get(path) {
  // A page opened as http://user:token@host/ may not fetch a relative URL.
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function pollStatus() {
  const earlier = new Set(status?.transfers.map((each) => each.id));
  const latest = await get("status.json");
  if (layout?.version !== latest.layout) {
    layout = { ...(await get("layout.json")), version: latest.layout };
    layout.colours = new Map(layout.shards.map((each, index) => [each.name, COLOURS[index % COLOURS.length]]));
    map.setLayout(layout);
  }
  if (status) latest.transfers.filter((each) => each.source && !earlier.has(each.id)).forEach((each) => map.mark(each));
  status = latest;
  map.servers = new Map(status.servers.map((each) => [each.name, each]));
  showStatus(status, layout);
  if (status.active) showState("live", "good");
  else showState("standby", "wary", "This Zeus is a standby. Another is active, or the store cannot be reached.");
}

async function pollPositions() {
  crowd.update(status?.active ? await get("positions.json") : {}, performance.now());
}

function lost() {
  status = null;
  showState("no answer", "bad", "Zeus does not answer. This page keeps trying.");
}

async function repeat(poll, milliseconds, failed) {
  const due = performance.now() + milliseconds;
  if (!document.hidden) await poll().catch(failed);
  setTimeout(repeat, due - performance.now(), poll, milliseconds, failed);
}

repeat(pollStatus, STATUS_MS, lost);
repeat(pollPositions, POSITIONS_MS, () => crowd.update({}, performance.now()));
requestAnimationFrame(function frame() {
  requestAnimationFrame(frame);
  map.draw(performance.now());
});
