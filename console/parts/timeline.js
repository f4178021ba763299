// Audit records as a timeline. The records of one command, cell or connection make one entry.

import { ApiError, list, path, request } from "../api.js";
import { html } from "../dom.js";
import { bytes, clock, duration, words } from "../format.js";
import { action, dialog } from "./actions.js";
import { icon } from "./icons.js";
import { badge, choice, empty, facts, paging, search } from "./widgets.js";

/** @typedef {import("../types").AuditRecord} AuditRecord */
/** @typedef {import("../dom.js").Content} Content */
/** @typedef {import("../types").Sandbox | null} Place whose timeline it is, or null for all */
/** @typedef {AuditRecord & {family: string, verb: string}} Entry */
/** @typedef {{icon: import("./icons.js").IconName, title: Content, note?: Content, state?: string | null}} Summary */

const MAX_TITLE = 200;
const BLOCKS = { source: "Code", stdin: "Input", stdout: "Output", stderr: "Errors" };

/** @type {[string, string][]} */
const KINDS = [["", "All"], ["command", "Commands"], ["cell", "Cells"], ["connection", "Connections"], ["file", "Files"]];

/** @type {(family: string, verb: string) => boolean} */
const isRun = (family, verb) => (family === "command" || family === "cell") && verb !== "input";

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
    const id = family === "connection" ? record.detail.connection : isRun(family, verb) && record.subject;
    const key = id ? `${record.sandbox} ${id}` : String(record.sequence);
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
  if (isRun(family, verb)) {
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
    return { icon: "file", title: [`File ${words(verb)} `, html("code", {}, subject), detail.to && ` → ${detail.to}`], note };
  }
  const cause = detail.reason ? words(detail.reason) : detail.message ?? detail.name ?? subject;
  const icons = /** @type {const} */ ([["sandbox", "box"], ["request", "barred"], ["key", "key"], ["secret", "key"]]);
  return {
    icon: icons.find(([name]) => name === family)?.[1] ?? "list",
    title: [`${family[0].toUpperCase()}${family.slice(1)} ${words(verb)} `, html("small", {}, cause)],
  };
}

/**
 * The trail has none of a background command's output, but its sandbox keeps the end of it.
 * @param {string} sandbox
 * @param {string} command
 */
async function showOutput(sandbox, command) {
  const response = await request("GET", path`/sandboxes/${sandbox}/processes/${command}/output`);
  const events = (await response.text()).split("\n").filter(Boolean).map((line) => JSON.parse(line));
  const failure = events.find(({ type }) => type === "error");
  if (failure) throw new ApiError(failure.error);
  const raw = events.map(({ data }) => atob(data ?? "")).join("");
  const text = new TextDecoder().decode(Uint8Array.from(raw, (character) => character.charCodeAt(0)));
  dialog("Latest output", text ? html("pre", { class: "file", tabindex: 0 }, text) : html("p", {}, "There is none."));
}

/**
 * @param {Entry} entry
 * @param {Place} place
 */
function body({ at, sandbox, subject, key_id, agent, task, detail }, place) {
  const output = place?.state === "running" && detail.background && subject
    && action("Show output", () => showOutput(place.id, subject));
  const blocks = Object.entries(BLOCKS).filter(([name]) => detail[name]).map(([name, title]) =>
    [html("h3", {}, title), html("pre", { class: name, tabindex: 0 }, asText(detail[name]))]);
  const rest = Object.entries(detail)
    .filter(([name, value]) => !(name in BLOCKS) && value !== null && value !== false && value.length !== 0)
    .map(([name, value]) => /** @type {[string, Content]} */ ([words(name), asText(value)]));
  return html("div", { class: "body" }, blocks, output, facts([
    ["time", new Date(at).toLocaleString()],
    ["sandbox", !place && sandbox && html("a", { href: path`/console/sandboxes/${sandbox}` }, sandbox)],
    ["key", key_id],
    ["agent", agent],
    ["task", task],
    ...rest,
  ]));
}

/**
 * @param {Entry} entry
 * @param {Place} place
 * @param {boolean} open
 * @param {() => unknown} toggle
 */
function drawEntry(entry, place, open, toggle) {
  const summary = summarise(entry);
  const at = new Date(entry.at);
  const today = at.toDateString() === new Date().toDateString();
  return html("li", { "data-key": entry.sequence },
    html("button", { "aria-expanded": String(open), onclick: toggle },
      html("time", { datetime: entry.at }, today ? clock(entry.at) : at.toLocaleDateString()),
      icon(summary.icon),
      html("span", { class: "title" }, summary.title),
      !place && entry.sandbox && html("span", { class: "chip wide" }, entry.sandbox),
      entry.agent && html("span", { class: "chip wide" }, entry.agent),
      html("small", { class: "note wide" }, summary.note),
      html("span", { class: "state" }, summary.state && badge(summary.state))),
    open && body(entry, place));
}

/**
 * Gives a function that draws the records which match the page's filters.
 * @param {import("../view.js").View} view
 */
export function timeline(view) {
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
    if (!subject || !isRun(family, verb) || !half) return entry;
    const records = runs.get(subject) ?? list("/audit", 20, { sandbox, subject }).then(({ items }) => items);
    const whole = join(await records).find((each) => isRun(each.family, each.verb)) ?? entry;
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

  return async (/** @type {Place} */ place) => {
    const [type, types] = choice(view, "type", place ? KINDS : [...KINDS, ["key", "Keys"], ["request", "Refusals"]]);
    const [limit, showMore] = paging(view, 100);
    const text = view.parameter("q").trim();
    const { entries, more } = await read({ sandbox: place?.id, outcome: view.parameter("outcome"), type, text }, limit);
    const items = entries.map((entry) => drawEntry(entry, place, opened.has(entry.sequence), () => {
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
