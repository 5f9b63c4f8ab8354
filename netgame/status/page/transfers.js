// The list of transfers and logins, which holds still while it is read, and its filters.

import { byId, cell, clock, coloured, count, duration, fill, make, row, setText, sum, walkable } from "./dom.js";
import { get, repeat } from "./requests.js";

const REFUSED_MS = 1000;
// Each other filter is a cause of refusal, in Zeus's words.
const [ALL, REFUSED] = ["All", "Refused"];

export function playerButton({ player, name }) {
  const button = make("button", "player", make("bdi", "", name));
  button.dataset.player = player;
  return button;
}

// Newest first. `view` has a status, the layout, and when the status came.
export function fillTransfers(body, transfers, view, isNamed) {
  const rowOf = (transfer) => transferRow(transfer, view, isNamed);
  fill(body, transfers.toReversed(), ({ id, time }) => `${id} ${time}`, rowOf, true);
}

function transferRow(transfer, { status, layout, heardAt }, isNamed) {
  const { id, source, target, wanted, time, seconds, reason, why } = transfer;
  const shard = (name) => coloured(make("span", "", name), layout.colours.get(name));
  const to = target ?? wanted;
  const outcome = reason ? [why, " ", make("small", "dim", reason)] : ["committed ", make("span", "dim", `in ${duration(seconds)}`)];
  return row(
    cell("time dim", clock(heardAt - 1000 * (status.time - time))),
    ...(isNamed ? [cell("who", playerButton(transfer))] : []),
    cell("route dim", shard(source ?? "login"), ...(to ? [" → ", shard(to)] : [])),
    cell(`outcome wraps ${reason ? "bad" : "good"}`, ...outcome),
    cell("id", make("code", "", id)),
  );
}

export class TransferPanel {
  // As for `fillTransfers`, or null while Zeus is not live.
  view = null;
  #filter = ALL;
  #refused = null;
  #isPaused = false;
  #isHovered = false;
  // How many the filter had counted when the list was last filled; null until it has been.
  #shownTotal = null;
  #lastTotal = 0;
  // What earlier runs of Zeus had counted, since then.
  #newerBefore = 0;
  #list = byId("transfer-list");
  #settle = walkable(byId("transfers"));

  constructor() {
    const hurry = repeat(() => this.#pollRefused(), REFUSED_MS);
    byId("filters").addEventListener("click", ({ target }) => {
      if (!target.closest("button")) return;
      this.#filter = target.closest("button").dataset.key;
      this.#refused = this.#shownTotal = null;
      this.#setPaused(false);
      hurry();
    });
    byId("pause").addEventListener("click", () => this.#setPaused(!this.#isPaused));
    this.#list.addEventListener("pointerdown", () => this.#setPaused(true));
    this.#list.addEventListener("pointerenter", () => (this.#isHovered = true));
    this.#list.addEventListener("pointerleave", () => (this.#isHovered = false));
  }

  #setPaused(isPaused) {
    this.#isPaused = isPaused;
    setText("pause", isPaused ? "Resume" : "Pause");
    if (!isPaused) this.#list.scrollTop = 0;
    this.refresh();
  }

  async #pollRefused() {
    const filter = this.#filter;
    if (!this.view || filter === ALL) return;
    const refused = await get("refused.json", filter === REFUSED ? "" : filter);
    if (filter === this.#filter) this.#refused = refused;
    this.refresh();
  }

  refresh() {
    if (!this.view) return;
    const counts = countsOf(this.view.status);
    if (!counts.has(this.#filter)) [this.#filter, this.#shownTotal] = [ALL, null];
    const total = counts.get(this.#filter);
    // A restarted Zeus counts from 0, and all that it has counted is newer.
    if (total < this.#lastTotal) this.#newerBefore += this.#lastTotal;
    this.#lastTotal = total;
    const isRead = this.#isHovered || this.#list.scrollTop > 0 || this.#list.contains(document.activeElement);
    const isHeld = (this.#isPaused || isRead) && Boolean(this.#shownTotal);
    setText("held", isHeld ? `held, ${count(this.#newerBefore + total - this.#shownTotal)} newer` : "");
    // The filters hold still too, since another row of them would move the list.
    if (isHeld) return;
    const button = (name) => make("button", name !== ALL && counts.get(name) ? "bad" : "", name, " ", make("b", "", count(counts.get(name))));
    fill(byId("filters"), [...counts.keys()], String, button);
    for (const each of byId("filters").children) each.ariaPressed = each.dataset.key === this.#filter;
    const transfers = this.#filter === ALL ? this.view.status.transfers : this.#refused;
    if (!transfers) return;
    [this.#shownTotal, this.#newerBefore] = [total, 0];
    fillTransfers(byId("transfers"), transfers, this.view, true);
    this.#settle();
  }
}

// By filter.
function countsOf({ transfer_outcomes, login_outcomes, refusals }) {
  const outcomes = [transfer_outcomes, login_outcomes];
  const all = sum(outcomes.flatMap(Object.values));
  const refused = all - sum(outcomes.map((each) => each.COMMITTED ?? 0));
  return new Map([[ALL, all], [REFUSED, refused], ...refusals.map((each) => [each.why, each.transfers + each.logins])]);
}
