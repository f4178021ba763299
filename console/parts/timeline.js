// Audit records as a timeline. The records of one command, cell or connection make one entry.

import { list, path } from "../api.js";
import { html } from "../dom.js";
import { bytes, clock, duration, words } from "../format.js";
import { icon } from "./icons.js";
import { badge, choice, empty, facts, paging, search } from "./widgets.js";

/** @typedef {import("../types").AuditRecord} AuditRecord */
/** @typedef {import("../dom.js").Content} Content */
/** @typedef {AuditRecord & {family: string, verb: string}} Entry */
/** @typedef {{icon: import("./icons.js").IconName, title: Content, note?: Content, state?: string | null}} Summary */

const JOINED = ["command", "cell", "connection"];
const MAX_TITLE = 200;
const BLOCKS = { source: "Code", stdin: "Input", stdout: "Output", stderr: "Errors" };

/** @type {[string, string][]} */
export const KINDS = [["", "All"], ["command", "Commands"], ["cell", "Cells"], ["connection", "Connections"], ["file", "Files"]];

/** @param {unknown} value */
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * @param {AuditRecord[]} records newest first
 * @returns {Entry[]} newest first, by when each began
 */
function join(records) {
  /** @type {Map<string, Entry>} */
  const entries = new Map();
  for (const record of [...records].reverse()) {
    const [family, verb = ""] = record.type.split(".");
    const joins = JOINED.includes(family) && record.subject && verb !== "input";
    const key = joins ? `${family} ${record.sandbox} ${record.subject}` : String(record.sequence);
    const begun = entries.get(key) ?? record;
    entries.set(key, { ...begun, family, verb, outcome: record.outcome, detail: { ...begun.detail, ...record.detail } });
  }
  return [...entries.values()].reverse();
}

/**
 * @param {Entry} entry
 * @returns {Summary}
 */
function summarise({ family, verb, subject, outcome, detail }) {
  if ((family === "command" || family === "cell") && verb !== "input") {
    const source = [detail.source ?? subject].flat().join(" ").trim().slice(0, MAX_TITLE);
    return {
      icon: family === "cell" ? "code" : "prompt",
      title: html("code", {}, source.replace(/\s*\n\s*/g, " ⏎ ")),
      note: typeof detail.duration_ms === "number" && duration(detail.duration_ms),
      state: outcome ?? (verb === "started" ? "started" : null),
    };
  }
  if (family === "connection") {
    return {
      icon: "globe",
      title: html("code", {}, detail.host, detail.port ? `:${detail.port}` : ""),
      note: verb === "closed" && `↑ ${bytes(detail.bytes_sent)} ↓ ${bytes(detail.bytes_received)}`,
      state: detail.verdict,
    };
  }
  if (family === "file") {
    const note = typeof detail.bytes === "number" && bytes(detail.bytes);
    return { icon: "file", title: [`File ${words(verb)} `, html("code", {}, detail.path)], note };
  }
  const cause = detail.reason ? words(detail.reason) : detail.message ?? detail.name ?? subject;
  const icons = /** @type {const} */ ([["sandbox", "box"], ["request", "barred"], ["key", "key"], ["secret", "key"]]);
  return {
    icon: icons.find(([name]) => name === family)?.[1] ?? "list",
    title: [`${family[0].toUpperCase()}${family.slice(1)} ${words(verb)} `, html("small", {}, cause)],
  };
}

/** @param {Entry} entry */
function body({ at, sandbox, key_id, agent, task, detail }) {
  const blocks = Object.entries(BLOCKS).filter(([name]) => detail[name]).map(([name, title]) =>
    [html("h3", {}, title), html("pre", { class: name, tabindex: 0 }, asText(detail[name]))]);
  const rest = Object.entries(detail)
    .filter(([name, value]) => !(name in BLOCKS) && value !== null && value !== false && value.length !== 0)
    .map(([name, value]) => /** @type {[string, Content]} */ ([words(name), asText(value)]));
  return html("div", { class: "body" }, blocks, facts([
    ["time", new Date(at).toLocaleString()],
    ["sandbox", sandbox && html("a", { href: path`/console/sandboxes/${sandbox}` }, sandbox)],
    ["key", key_id],
    ["agent", agent],
    ["task", task],
    ...rest,
  ]));
}

/**
 * @param {Entry} entry
 * @param {boolean} open
 * @param {() => unknown} toggle
 */
function drawEntry(entry, open, toggle) {
  const summary = summarise(entry);
  const at = new Date(entry.at);
  const today = at.toDateString() === new Date().toDateString();
  return html("li", { "data-key": entry.sequence },
    html("button", { "aria-expanded": String(open), onclick: toggle },
      html("time", { datetime: entry.at }, today ? clock(entry.at) : at.toLocaleDateString()),
      icon(summary.icon),
      html("span", { class: "title" }, summary.title),
      entry.agent && html("span", { class: "chip wide" }, entry.agent),
      html("small", { class: "wide" }, summary.note),
      summary.state && badge(summary.state)),
    open && body(entry));
}

/**
 * Gives a function that draws the records which match a query and the page's own filters.
 * @param {import("../view.js").View} view
 * @param {[string, string][]} kinds
 */
export function trail(view, kinds) {
  /** @type {Set<number>} */
  const opened = new Set();
  /** @type {Map<string, Promise<AuditRecord[]>>} Those of a run that has ended, which never change. */
  const runs = new Map();
  /** @type {{asked: string, newest?: number, entries: Entry[], more: boolean}} */
  let last = { asked: "", entries: [], more: false };

  /**
   * A filter, or the end of a page, can leave half of a run.
   * @param {Entry} entry
   * @param {boolean} filtered
   * @returns {Promise<Entry>}
   */
  async function complete(entry, filtered) {
    const { family, verb, subject, sandbox, detail } = entry;
    const half = verb === "ended" ? !("source" in detail) : verb === "started" && filtered;
    if (!subject || !half) return entry;
    const records = runs.get(subject) ?? list("/audit", 20, { sandbox, subject }).then(({ items }) => items);
    const whole = join(await records).find((each) => each.family === family && each.verb !== "input") ?? entry;
    if (whole.verb === "ended") runs.set(subject, records);
    return { ...whole, sequence: entry.sequence };
  }

  /**
   * Records can be large, so they are read again only when there is a new one.
   * @param {import("../api.js").Query} query
   * @param {number} limit
   */
  async function read(query, limit) {
    const asked = JSON.stringify([query, limit]);
    const newest = (await list("/audit", 1, { sandbox: query.sandbox })).items[0]?.sequence;
    if (asked === last.asked && newest === last.newest) return last;
    const { items, more } = await list("/audit", limit, query);
    const entries = await Promise.all(join(items).map((entry) => complete(entry, Boolean(query.text))));
    return (last = { asked, newest, entries, more });
  }

  return async (/** @type {import("../api.js").Query} */ query) => {
    const [type, types] = choice(view, "type", kinds);
    const [limit, showMore] = paging(view, 100);
    const text = view.parameter("q").trim();
    const { entries, more } = await read({ ...query, type, text }, limit);
    const items = entries.map((entry) => drawEntry(entry, opened.has(entry.sequence), () => {
      if (!opened.delete(entry.sequence)) opened.add(entry.sequence);
      view.refresh();
    }));
    return [
      html("div", { class: "row toolbar" }, types, search(view, "Search code and output")),
      items.length ? html("ol", { class: "card timeline", "aria-label": "Timeline" }, items)
        : empty("No records match", "Code, output and connections appear here as they happen."),
      more && showMore,
    ];
  };
}

/** @param {import("../view.js").View} view */
export function timeline(view) {
  const draw = trail(view, KINDS);
  return (/** @type {import("../types").Sandbox} */ { id }) => draw({ sandbox: id });
}
