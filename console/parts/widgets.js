// The pieces that pages are made of.

import { ApiError } from "../api.js";
import { html } from "../dom.js";
import { relative, words } from "../format.js";

/** @typedef {import("../dom.js").Content} Content */
/** @typedef {import("../view.js").View} View */
/**
 * @template T
 * @typedef {{title: string, cell: (item: T) => Content, class?: string}} Column
 */

const TYPING_MS = 150;
const HUES = ["good", "calm", "warn", "memory", "syntax_error"];
const TONES = new Map(Object.entries({
  good: ["running", "active", "ok", "allowed", "approved"],
  calm: ["paused", "pausing", "waking", "starting", "started", "pending"],
  warn: ["missing_import", "timeout", "expired"],
  plain: ["stopped", "stopping", "revoked", "withdrawn"],
}).flatMap(([tone, names]) => names.map((name) => [name, tone])));

/** @param {string} state a state, an outcome or a verdict */
export const badge = (state) => html("span", { class: `badge ${TONES.get(state) ?? "bad"}` }, words(state));

export const untrusted = () => html("span", { class: "badge warn", title: "Outside text has reached it" }, "untrusted");

/**
 * An agent's initial, in a colour that follows from its name.
 * @param {string} name
 */
export function avatar(name, isChannel = false) {
  const letters = [...name];
  const hue = HUES[letters.reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 9973, 0) % HUES.length];
  return html("span", { class: `avatar ${isChannel ? "plain" : hue}`, "aria-hidden": "true" }, isChannel ? "#" : letters[0]);
}

/** @param {string | null} hint the server's, with commands between backticks */
export const advice = (hint) => (hint ?? "").split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));

/** @param {string} time */
export const when = (time) => html("time", { datetime: time, title: new Date(time).toLocaleString() }, relative(time));

/** @param {Record<string, string>} labels */
export function chips(labels) {
  return Object.entries(labels).map(([name, value]) => html("span", { class: "chip" }, `${name}=${value}`));
}

/**
 * @param {Content} title
 * @param {Content} subtitle
 * @param {Content[]} controls
 */
export function heading(title, subtitle, ...controls) {
  return html("div", { class: "heading" },
    html("div", {}, html("h1", {}, title), html("p", {}, subtitle)),
    html("div", { class: "row" }, ...controls));
}

/**
 * @param {string} title
 * @param {Content} value
 * @param {Content} note
 * @param {Content} [chart]
 */
export function tile(title, value, note, chart) {
  return html("section", { class: "card tile", "aria-label": title },
    html("h2", {}, title), html("p", {}, html("strong", {}, value), " ", html("small", {}, note)), chart);
}

/**
 * @param {Content} title
 * @param {Content[]} content
 */
export const card = (title, ...content) => html("section", { class: "card" }, html("h2", {}, title), ...content);

/**
 * @param {string} title
 * @param {Content} advice
 * @param {string} [command]
 */
export function empty(title, advice, command) {
  return html("div", { class: "empty" },
    html("h2", {}, title), html("p", {}, advice), command && html("code", {}, command));
}

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function problem(error, retry) {
  if (!(error instanceof ApiError)) reportError(error);
  return html("div", { class: "banner bad", role: "alert" },
    html("div", {},
      html("strong", {}, error instanceof Error ? error.message : String(error)),
      html("p", {}, error instanceof ApiError && advice(error.hint))),
    retry && html("button", { onclick: retry }, "Try again"));
}

/**
 * @template T
 * @param {string} label
 * @param {T[]} items
 * @param {(item: T) => string} key
 * @param {Column<T>[]} columns
 */
export function table(label, items, key, columns) {
  const row = (/** @type {T} */ item) =>
    html("tr", { "data-key": key(item) }, columns.map((column) => html("td", { class: column.class }, column.cell(item))));
  return html("div", { class: "card table" },
    html("table", { "aria-label": label },
      html("thead", {}, html("tr", {}, columns.map((column) => html("th", { class: column.class }, column.title)))),
      html("tbody", {}, items.map(row))));
}

/** @param {[string, Content][]} pairs Those with no value are left out. */
export function facts(pairs) {
  return html("dl", {}, pairs.filter(([, value]) => value || value === 0)
    .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

/**
 * Buttons that set one of the address's parameters, and the value that is chosen. The first is the default.
 * @param {View} view
 * @param {string} name
 * @param {[value: string, title: string][]} options
 * @returns {[string, Element]}
 */
export function choice(view, name, options) {
  const [chosen] = options.find(([value]) => value === view.parameter(name)) ?? options[0];
  const buttons = options.map(([value, title]) =>
    html("button", { "aria-pressed": String(value === chosen), onclick: () => view.choose(name, value) }, title));
  return [chosen, html("div", { class: "choice", role: "group", "aria-label": name }, buttons)];
}

/**
 * Sets the parameter `q`.
 * @param {View} view
 * @param {string} label
 */
export function search(view, label) {
  return html("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    "aria-keyshortcuts": "/",
    value: view.parameter("q"),
    oninput: (event) => view.choose("q", /** @type {HTMLInputElement} */ (event.target).value, TYPING_MS),
  });
}

/**
 * How many rows to show, and the button that asks for more.
 * @param {View} view
 * @param {number} step
 * @returns {[number, Element]}
 */
export function paging(view, step) {
  const rows = Math.max(parseInt(view.parameter("rows")) || 0, step);
  return [rows, html("button", { class: "more", onclick: () => view.choose("rows", rows + step) }, "Show more")];
}

/**
 * @param {string} label
 * @param {Element} control
 * @param {string} [help]
 */
export function field(label, control, help) {
  return html("label", { class: "field" }, html("span", {}, label), control, help && html("small", {}, help));
}
