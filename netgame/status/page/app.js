// Polls Zeus, and passes on what it says. Shards stop sending positions soon after the page is hidden.

import { MOODS, colourOf } from "./colours.js";
import { Crowd } from "./crowd.js";
import { showLive, showLost, showStandby } from "./header.js";
import { WorldMap } from "./map.js";
import { PlayerPanel } from "./players.js";
import { get, repeat } from "./requests.js";
import { showRooms } from "./rooms.js";
import { showServers } from "./servers.js";
import { TransferPanel } from "./transfers.js";

const STATUS_MS = 500;
const POSITIONS_MS = 100;
// A Zeus that is paused or cut off refuses nothing, so an answer this late counts as none until it comes.
const LATE_MS = 2500;
const STATES = Object.keys(MOODS);

const crowd = new Crowd();
const map = new WorldMap(document.getElementById("map"), crowd, (player) => players.choose(player));
const players = new PlayerPanel(map);
const transfers = new TransferPanel();
let layout = null;
// The latest status of an active Zeus; and the same, or null while Zeus is lost or stands by.
let [last, live] = [null, null];
let heardAt = null;

async function pollStatus() {
  const late = setTimeout(lost, LATE_MS);
  const status = await get("status.json").finally(() => clearTimeout(late));
  heardAt = Date.now();
  if (layout?.version !== status.layout) {
    const fresh = await get("layout.json");
    const colours = new Map(fresh.colours.map(([name, number]) => [name, colourOf(number)]));
    layout = { ...fresh, colours, version: status.layout };
    map.setLayout(layout);
  }
  status.servers.sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
  const earlier = live && new Set(live.transfers.map((each) => each.id));
  last = live = status.active ? status : null;
  players.view = transfers.view = live && { status, layout, heardAt };
  map.isLive = status.active;
  if (!live) return showStandby(layout);
  if (earlier) map.mark(status.transfers.filter((each) => each.source && !earlier.has(each.id)));
  map.setServers(status.servers);
  showLive(status, layout);
  showServers(status, layout, true);
  showRooms(status, layout);
  transfers.refresh();
}

async function pollPositions() {
  if (live && layout.worlds.length) crowd.update(await get("positions.json"), performance.now());
}

function lost(error) {
  live = players.view = transfers.view = null;
  map.isLive = false;
  showLost(heardAt, error?.status);
  if (last) showServers(last, layout, false);
}

// The tab's title has the alarm.
repeat(pollStatus, STATUS_MS, { failed: lost, always: true });
repeat(pollPositions, POSITIONS_MS);
requestAnimationFrame(function frame() {
  requestAnimationFrame(frame);
  map.draw();
});
