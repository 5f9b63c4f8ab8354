// Finding a player: the list, and the one who has been chosen from it, from a transfer or on the map.

import { byId, cell, coloured, count, fill, make, row, setText, walkable } from "./dom.js";
import { get, repeat } from "./requests.js";
import { fillTransfers, playerButton } from "./transfers.js";

const POLL_MS = 1000;

export class PlayerPanel {
  #view = null;
  #chosen = null;
  #search = byId("search");
  #settleList = walkable(byId("found"));
  #settleTransfers = walkable(byId("player-transfers"));
  #hurry = repeat(() => this.#poll(), POLL_MS);
  // Enter was pressed, so the first who is found is to be chosen.
  #takesFirst = false;

  constructor(map) {
    this.map = map;
    this.#search.addEventListener("input", () => this.choose(null));
    this.#search.addEventListener("keydown", ({ key }) => {
      if (key !== "Enter" || this.#chosen) return;
      this.#takesFirst = true;
      this.#hurry();
    });
    byId("back").addEventListener("click", () => this.#back());
    document.addEventListener("click", ({ target }) => {
      const player = target.closest("button.player")?.dataset.player;
      if (!player) return;
      this.choose(player);
      byId("player").focus();
    });
    document.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && this.#chosen) this.#back();
      if (event.key !== "/" || event.target.matches("input")) return;
      event.preventDefault();
      this.#search.select();
      this.#search.focus();
    });
  }

  // As for `fillTransfers`, or null while Zeus is not live.
  set view(view) {
    const isFirst = view && !this.#view;
    this.#view = view;
    if (isFirst) this.#hurry();
  }

  // By UUID, or null for the list.
  choose(player) {
    this.#chosen = player;
    this.#takesFirst = false;
    this.map.choose(player);
    [byId("results").hidden, byId("player").hidden] = [Boolean(player), !player];
    for (const id of ["player-name", "player-place", "player-transfers", "matches"]) byId(id).replaceChildren();
    setText("player-uuid", player ?? "");
    this.#hurry();
  }

  #back() {
    this.choose(null);
    byId("found").querySelector("[tabindex='0']")?.focus();
  }

  async #poll() {
    const wanted = () => this.#chosen ?? this.#search.value.trim();
    const text = wanted();
    if (!this.#view) return;
    const { players, matches } = await get("players.json", text);
    if (!this.#view || text !== wanted()) return;
    if (this.#chosen) return this.#showChosen(players.find((each) => each.player === text));
    this.map.found = new Set(text ? players.map((each) => each.player) : []);
    if (this.#takesFirst && players.length) return this.choose(players[0].player);
    this.#takesFirst = false;
    setText("matches", players.length < matches ? `${players.length} of ${count(matches)}` : count(matches));
    const rowOf = (each) => row(cell("who", playerButton(each)), cell("wraps", ...this.#place(each)), cell("wide", make("code", "", each.player)));
    fill(byId("found"), players, (each) => each.player, rowOf);
    this.#settleList();
  }

  #showChosen(found) {
    const showPlace = (...parts) => fill(byId("player-place"), [make("span", "", ...parts)], () => "place", (each) => each);
    if (!found) return showPlace("offline");
    const at = this.map.placeOf(found.player);
    const where = at ? `, in ${at.world} at ${Math.round(at.x)}, ${Math.round(at.y)}` : "";
    setText("player-name", found.name);
    showPlace(...this.#place(found), where, found.proxy ? `, through ${found.proxy}` : "");
    if (byId("player-transfers").matches(":hover:not(:empty), :focus-within") && matchMedia("(hover: hover)").matches) return;
    fillTransfers(byId("player-transfers"), found.transfers, this.#view, false);
    this.#settleTransfers();
  }

  #place({ online, shard, room, waiting }) {
    if (!online || !shard) return [make("span", "dim", online ? "on no shard" : "offline")];
    const doing = (room ? `, room ${room}` : "") + (waiting ? `, waiting for ${waiting}` : "");
    return [coloured(make("span", "", shard), this.#view.layout.colours.get(shard)), doing];
  }
}
