import { get, path } from "../api.js";
import { html } from "../dom.js";
import { dollars, duration } from "../format.js";
import { form } from "../parts/actions.js";
import { barChart } from "../parts/charts.js";
import { card, choice, empty, heading, paging, table, tile } from "../parts/widgets.js";

/** @typedef {import("../types").UsageReport} Report */
/** @typedef {import("../types").UsageRow} Row */

const DAY_MS = 86400e3;

/** @param {number} time */
const dayOf = (time) => new Date(time).toISOString().slice(0, 10);

/** @param {Report} report by day */
function dailyChart({ since, until, rows }) {
  const bars = [];
  for (let time = Date.parse(since); time <= Date.parse(until); time += DAY_MS) {
    bars.push({
      label: new Date(time).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" }),
      parts: [{ name: "cost", value: rows.find(({ day }) => day === dayOf(time))?.cost_micros ?? 0 }],
    });
  }
  return barChart("Cost by day", bars, dollars);
}

/** @param {Row} row */
function group({ sandbox, key_name, key_id, project, label }) {
  if (sandbox) return html("a", { href: path`/console/sandboxes/${sandbox}` }, sandbox);
  return key_name ?? key_id ?? project ?? label ?? html("small", {}, "without this label");
}

/**
 * @param {string} by
 * @param {Report} report
 * @param {number} limit
 */
function breakdown(by, { rows, total }, limit) {
  const share = (/** @type {Row} */ row) =>
    html("progress", { value: row.cost_micros, max: total.cost_micros || 1, "aria-label": "Share of the cost" });
  return table("Usage", rows.slice(0, limit), (row) => String(rows.indexOf(row)), [
    { title: by[0].toUpperCase() + by.slice(1), cell: group },
    { title: "Share", class: "wide", cell: share },
    { title: "Running", class: "number", cell: (row) => duration(row.running_ms) },
    { title: "CPU", class: "number wide", cell: (row) => duration(row.cpu_ms) },
    { title: "Cost", class: "number", cell: (row) => dollars(row.cost_micros) },
  ]);
}

/** @param {import("../view.js").View} view */
async function draw(view) {
  const [days, periods] = choice(view, "days", [["30", "30 days"], ["7", "7 days"], ["90", "90 days"]]);
  const [by, groups] = choice(view, "by", [["key", "Key"], ["project", "Project"], ["sandbox", "Sandbox"], ["label", "Label"]]);
  const [limit, more] = paging(view, 50);
  const label = view.parameter("label");
  const since = dayOf(Date.now() - (Number(days) - 1) * DAY_MS);
  /** @type {[Report, Report | null]} */
  const [daily, grouped] = await Promise.all([
    get("/usage", { since }),
    by === "label" && !label ? null : get("/usage", { since, by: by === "label" ? `label:${label}` : by }),
  ]);
  const { total } = daily;
  const rates = `${dollars(daily.vcpu_hour_micros)} for each vCPU-hour used, and ${dollars(daily.gib_hour_micros)} for each GiB-hour.`;
  const labelForm = form(async (values) => view.choose("label", values.label), html("div", { class: "row" },
    html("input", { name: "label", value: label, placeholder: "Label's name", "aria-label": "Label's name" }),
    html("button", {}, "Group")));
  return [
    heading("Usage", rates, periods),
    html("div", { class: "tiles" },
      tile("Cost", dollars(total.cost_micros), `in ${days} days`),
      tile("Running time", duration(total.running_ms), total.free_ms > 0 && `${duration(total.free_ms)} of it free`),
      tile("CPU time", duration(total.cpu_ms), "as charged")),
    card("Cost by day (UTC)", dailyChart(daily)),
    html("div", { class: "row toolbar" }, groups, by === "label" && labelForm),
    !grouped ? empty("Name a label", "Sandboxes are then grouped by its value.")
      : grouped.rows.length ? breakdown(by, grouped, limit)
      : empty("Nothing has run in this period", "Cost appears here a few seconds after a sandbox starts."),
    grouped && grouped.rows.length > limit && more,
  ];
}

/** @type {import("../types").Page} */
export const page = {
  name: "usage",
  title: "Usage",
  icon: "bars",
  roles: ["owner", "full", "read-only"],
  open: (view) => view.start(() => draw(view), 15),
};
