// The rooms that are open, and the queues for them.

import { byId, cell, coloured, count, duration, fill, make, row, setText, sum } from "./dom.js";

const SHOWN_ROOMS = 100;

export function showRooms(status, layout) {
  const text = byId("room-filter").value.trim().toLowerCase();
  const matching = status.rooms.filter(({ code, kind, shard }) => `${code} ${kind} ${shard}`.toLowerCase().includes(text));
  const shown = matching.slice(0, SHOWN_ROOMS);
  // Private rooms can look alike, so a row's place is its key.
  fill(byId("room-list"), [...shown.keys()], String, (index) => roomRow(shown[index], layout));
  const total = sum(status.servers.map((each) => each.rooms));
  setText("room-count", shown.length < total ? `${shown.length} of ${count(total)}` : "");
  byId("room-filter").oninput = () => showRooms(status, layout);

  const [waiting, waits, free] = [status.waiting, status.longest_waits, status.free_seats].map((each) => new Map(Object.entries(each)));
  fill(byId("queues"), [...new Set([...waiting.keys(), ...free.keys()])].sort(), String, (kind) =>
    row(
      cell("", kind),
      cell("number", count(waiting.get(kind) ?? 0)),
      cell("number", waits.has(kind) ? duration(waits.get(kind)) : "–"),
      cell("number", count(free.get(kind) ?? 0)),
    ),
  );
  setText("parties", `${count(status.parties)} ${status.parties === 1 ? "party" : "parties"}`);
}

function roomRow({ code, kind, shard, size, taken, watchers, private: isPrivate, locked }, layout) {
  return row(
    cell("", make("code", "", code)),
    cell("", kind),
    coloured(cell("", shard), layout.colours.get(shard)),
    cell("number", `${taken} of ${size}`),
    cell("number wide", watchers),
    cell("dim wraps", `${isPrivate ? "private" : "listed"}${locked ? ", locked" : ""}`),
  );
}
