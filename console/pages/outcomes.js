import { get, path } from "../api.js";
import { html } from "../dom.js";
import { count, sum, words } from "../format.js";
import { barChart } from "../parts/charts.js";
import { card, choice, empty, heading, table } from "../parts/widgets.js";

/** @typedef {import("../types").Stats} Stats */

const MEANINGS = {
  ok: "It ended well.",
  missing_import: "The image lacks a module that the code imports.",
  syntax_error: "The code could not be parsed.",
  exception: "The code raised an error.",
  timeout: "It ran out of time.",
  resource_kill: "It hit the sandbox's memory, process or disk ceiling.",
  failed: "It ended with another error.",
};

/** @param {number} fraction */
const percent = (fraction) => `${Number((fraction * 100).toFixed(1))}%`;

/** @param {import("../types").ImportWarning} warning */
function drawWarning({ image, project, runs, missing_imports, rate, earlier_rate, modules, recipe }) {
  return html("div", { class: "banner warn" }, html("div", {},
    html("strong", {}, `More imports are failing in the image “${image}”, in the project “${project}”`),
    html("p", {}, `${missing_imports} of ${count(runs, "run")} (${percent(rate)}) failed on an import`,
      ` in the last 24 hours, up from ${percent(earlier_rate)}.`,
      modules.map((module) => html("span", { class: "chip" }, `${module.name} × ${module.count}`))),
    recipe && html("p", {}, "This recipe would bake them in. The names come from sandboxes, so check them first."),
    recipe && html("pre", { tabindex: 0 }, JSON.stringify(recipe))));
}

/**
 * @param {Stats} stats
 * @param {string} by
 */
function chart({ buckets }, by) {
  /** @type {Intl.DateTimeFormatOptions} */
  const style = by === "hour" ? { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" }
    : { month: "short", day: "numeric", timeZone: "UTC" };
  const bars = buckets.map(({ start, outcomes }) => ({
    label: new Date(start).toLocaleString([], style),
    parts: Object.keys(MEANINGS).map((name) => ({ name, value: outcomes[name] ?? 0 })),
  }));
  return card(by === "hour" ? "Runs by hour" : "Runs by day (UTC)", barChart("Outcomes", bars, String));
}

/** @param {import("../view.js").View} view */
async function draw(view) {
  const [days, periods] = choice(view, "days", [["1", "24 hours"], ["7", "7 days"], ["30", "30 days"]]);
  const by = days === "1" ? "hour" : "day";
  /** @type {Stats} */
  const stats = await get("/stats", { by, days });
  const rows = Object.entries(MEANINGS).map(([name, meaning]) => ({ name, meaning, runs: stats.total[name] ?? 0 }));
  const total = sum(rows.map(({ runs }) => runs));
  const label = (/** @type {typeof rows[0]} */ { name, runs }) => [
    html("span", { class: `swatch ${name}` }),
    view.mayUse && runs ? html("a", { href: path`/console/audit?outcome=${name}` }, words(name)) : words(name),
  ];
  return [
    heading("Outcomes", "How commands and cells ended.", periods),
    stats.warnings.map(drawWarning),
    total === 0 ? empty("Nothing has run in this period", "Try a command:", "sandpen run -- echo hello") : [
      chart(stats, by),
      table("Outcomes", rows, ({ name }) => name, [
        { title: "Outcome", cell: label },
        { title: "Meaning", class: "wide", cell: ({ meaning }) => html("small", {}, meaning) },
        { title: "Runs", class: "number", cell: ({ runs }) => runs.toLocaleString("en-US") },
        { title: "Share", class: "number", cell: ({ runs }) => percent(runs / total) },
      ]),
    ],
  ];
}

/** @type {import("../types").Page} */
export const page = {
  name: "outcomes",
  title: "Outcomes",
  icon: "pulse",
  roles: ["owner", "full", "read-only"],
  open: (view) => view.start(() => draw(view), 15),
};
