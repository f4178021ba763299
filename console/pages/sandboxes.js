import { get, list, path } from "../api.js";
import { html } from "../dom.js";
import { bytes, cores, count, dollars, duration, sum, words } from "../format.js";
import { lineChart } from "../parts/charts.js";
import { latest, readings } from "../parts/readings.js";
import { badge, chips, choice, empty, heading, paging, search, table, tile, when } from "../parts/widgets.js";

/** @typedef {import("../types").Sandbox} Sandbox */
/** @typedef {Sandbox & import("../parts/readings.js").Readings} Row */

const MAX_LIVE = 10000;
const MAX_SEARCHED = 1000;

/** @type {import("../parts/widgets.js").Column<Row>[]} */
const COLUMNS = [
  {
    title: "Sandbox",
    cell: (row) => [
      html("a", { class: "name", href: path`/console/sandboxes/${row.id}` }, row.name ?? row.id),
      html("small", { class: "under" }, `${row.image} image, in ${row.project}`, chips(row.labels)),
    ],
  },
  { title: "State", cell: (row) => badge(row.state) },
  { title: "CPU", class: "spark wide", cell: (row) => [latest(row.cpu, cores), lineChart("cpu", row.cpu, 1)] },
  {
    title: "Memory",
    class: "spark wide",
    cell: (row) => [latest(row.memory, bytes), lineChart("memory", row.memory, 64 << 20)],
  },
  { title: "Cost", class: "number", cell: (row) => dollars(row.cost_micros) },
  { title: "Ends", class: "number wide", cell: ending },
];

/** @param {Sandbox} sandbox */
function ending({ stopped_at, stop_reason, pause, expires_at }) {
  if (!stopped_at) return when(pause?.retained_until ?? expires_at);
  return [when(stopped_at), html("small", { class: "under" }, words(stop_reason ?? ""))];
}

/**
 * @param {Sandbox} sandbox
 * @param {string} text
 */
function matches({ id, name, project, image, labels }, text) {
  const pairs = Object.entries(labels).map((pair) => pair.join("="));
  return [id, name ?? "", project, image, ...pairs].some((each) => each.toLowerCase().includes(text.toLowerCase()));
}

/**
 * @param {Sandbox[]} live
 * @param {import("../types").UsageReport} usage by day
 */
function totals(live, usage) {
  const running = live.filter(({ state }) => state === "running");
  const today = usage.rows.find(({ day }) => day === usage.until);
  const memory = sum(running.map(({ memory_mib }) => memory_mib)) * 2 ** 20;
  return html("div", { class: "tiles" },
    tile("Running", running.length, running.length > 0 && `with ${sum(running.map(({ vcpu }) => vcpu))} vCPU, ${bytes(memory)}`),
    tile("Paused", live.filter(({ state }) => state === "paused").length, "at no cost"),
    tile("Today", dollars(today?.cost_micros ?? 0), today && `for ${duration(today.running_ms)}`),
    tile("Last 30 days", dollars(usage.total.cost_micros), null));
}

/** @param {import("../view.js").View} view */
async function draw(view) {
  const [state, states] = choice(view, "state", [["live", "Live"], ["stopped", "Stopped"]]);
  const [limit, more] = paging(view, 25);
  const text = view.parameter("q").trim();
  const [live, usage, stopped] = await Promise.all([
    list("/sandboxes", MAX_LIVE),
    get("/usage"),
    state === "stopped" ? list("/sandboxes", text ? MAX_SEARCHED : limit + 1, { state }) : null,
  ]);
  const found = (stopped ?? live).items.filter((sandbox) => matches(sandbox, text));
  const rows = await Promise.all(found.slice(0, limit).map(async (each) => ({ ...each, ...(await readings(each)) })));
  const scope = stopped?.more ? `the last ${count(MAX_SEARCHED, "stopped one")}` : `the ${state} ones`;
  const nothing = text
    ? empty("Nothing matches", `No name, id, project, image or label among ${scope} has that text.`)
    : empty(`No ${state} sandboxes`, "A crew's appear here as they start. Or make one:", "sandpen create --name first");
  return [
    heading("Sandboxes", "What is running now, and what it costs."),
    totals(live.items, usage),
    html("div", { class: "row toolbar" }, states, search(view, "Filter by name or label")),
    rows.length ? table("Sandboxes", rows, ({ id }) => id, COLUMNS) : nothing,
    found.length > limit && more,
  ];
}

/** @type {import("../types").Page} */
export const page = {
  name: "sandboxes",
  title: "Sandboxes",
  icon: "box",
  roles: ["owner", "full", "read-only"],
  open: (view) => view.start(() => draw(view), 3),
};
