// The header and the tables. Text goes in only as text nodes, since players choose their own names.

const SHOWN_TRANSFERS = 30;
const LOAD_SAMPLES = 120;
const SVG = "http://www.w3.org/2000/svg";

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
let loads = new Map();
let rows = new Map();

export const duration = (seconds) =>
  seconds < 1 ? `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms` : `${seconds.toFixed(1)} s`;

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function coloured(element, colour) {
  element.style.color = colour ?? "var(--dim)";
  return element;
}

export function showState(word, mood, notice = "") {
  Object.assign(byId("state"), { textContent: word, className: mood });
  Object.assign(byId("notice"), { textContent: notice, hidden: !notice });
}

export function showStatus(status, layout) {
  const servers = status.active ? status.servers : [];
  const committed = status.transfer_outcomes.COMMITTED ?? 0;
  const median = status.transfer_seconds.p50;
  const figures = {
    players: sum(servers.filter((each) => each.role === "shard").map((each) => each.players)),
    rooms: sum(servers.map((each) => each.rooms)),
    waiting: sum(Object.values(status.waiting)),
    online: `${servers.filter((each) => each.online).length} / ${servers.length}`,
    committed,
    rejected: sum(Object.values(status.transfer_outcomes)) - committed,
    median: median === null ? "–" : duration(median),
  };
  for (const [id, figure] of Object.entries(figures)) byId(id).textContent = status.active ? figure.toLocaleString() : "–";
  document.body.classList.toggle("has-rooms", layout.shards.some((each) => each.rooms));
  document.body.classList.toggle("no-map", !layout.worlds.length);
  loads = new Map(servers.map(({ name, load }) => [name, [...(loads.get(name) ?? []), load ?? 0].slice(-LOAD_SAMPLES)]));
  byId("servers").replaceChildren(...servers.map((each) => serverRow(each, layout)));
  showTransfers(status, layout);
}

function serverRow({ name, role, online, draining, players, rooms, load, problem }, layout) {
  const colour = layout.colours.get(name);
  const { region, rooms: limit } = layout.shards.find((each) => each.name === name) ?? {};
  const runs = [region && describe(region), limit && `${rooms} of ${limit} rooms`].filter(Boolean).join("; ");
  const well = draining ? ["draining", "wary"] : ["online", "good"];
  const [state, mood] = !online ? ["offline", "bad"] : problem ? ["unwell", "bad"] : well;
  return make(
    "tr",
    "",
    coloured(make("td", "name", name), colour ?? "var(--text)"),
    make("td", "dim", runs || role),
    Object.assign(make("td", mood, state), { title: problem ?? "" }),
    make("td", "number", players),
    coloured(make("td", "", load === null ? "" : sparkline(loads.get(name))), colour),
    make("td", "number", load === null ? "" : `${(100 * load).toFixed(1)}%`),
  );
}

function describe(region) {
  const bounds = [..."xyz"].map((axis) => {
    const [low, high] = region[axis];
    if (high === null) return low === null ? "" : `${axis} ≥ ${low}`;
    return low === null ? `${axis} < ${high}` : `${low} ≤ ${axis} < ${high}`;
  });
  return [region.world, ...bounds].filter(Boolean).join(", ");
}

function sparkline(values) {
  const top = Math.max(0.05, ...values);
  const svg = document.createElementNS(SVG, "svg");
  const line = svg.appendChild(document.createElementNS(SVG, "polyline"));
  const points = values.map((each, index) => `${(110 * index) / Math.max(1, values.length - 1)},${22 - (20 * each) / top}`);
  line.setAttribute("points", `-2,26 ${points.join(" ")} 112,26`);
  return svg;
}

// Rows are kept from one update to the next, so that an id can be selected and copied.
function showTransfers({ transfers, time }, layout) {
  const body = byId("transfers");
  const shown = transfers.slice(-SHOWN_TRANSFERS);
  const kept = new Map();
  for (const transfer of shown) {
    const key = `${transfer.id} ${transfer.time}`;
    const row = rows.get(key) ?? body.insertBefore(transferRow(transfer, layout), body.firstChild);
    const age = Math.max(0, Math.round(time - transfer.time));
    row.cells[4].textContent = age < 120 ? `${age} s ago` : `${Math.round(age / 60)} min ago`;
    kept.set(key, row);
  }
  for (const [key, row] of rows) if (!kept.has(key)) row.remove();
  rows = kept;
}

function transferRow({ id, name, source, target, seconds, reason }, layout) {
  const end = (shard, otherwise) => coloured(make("span", "", shard ?? otherwise), layout.colours.get(shard));
  const outcome = make("td", reason ? "bad" : "good", reason ?? "committed");
  outcome.title = layout.reasons[reason] ?? "";
  return make(
    "tr",
    "",
    make("td", "", make("bdi", "", name)),
    make("td", "dim", end(source, "login"), " → ", end(target, "nowhere")),
    outcome,
    make("td", "number", duration(seconds)),
    make("td", "number dim"),
    make("td", "", id),
  );
}
