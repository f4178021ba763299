// What approving a request would do. Every field is shown whole, whether or not this file knows it.

import { exact, html } from "../dom.js";
import { words } from "../format.js";
import { card } from "./widgets.js";

/** @typedef {import("../dom.js").Content} Content */
/** @typedef {import("../types").Approval} Approval */

const MAX_DEPTH = 3;
const TITLES = new Map(Object.entries({
  create_agent: "Create an agent",
  grant_access: "Give an agent more access",
  add_skill: "Add a skill",
  question: "A question",
}));
const LABELS = new Map(Object.entries({
  allow_hosts: "Hosts it may reach",
  base_url: "Model's address",
  hands_to: "Hands work to",
  history_kib: "History in KiB",
  key_secret: "Model's key",
  mcp_servers: "MCP servers",
  reason: "The agent's reason",
}));

/** @param {Approval} request */
export const titleOf = ({ kind }) => TITLES.get(kind) ?? words(kind);

/** @param {string} name */
const label = (name) => LABELS.get(name) ?? words(name).replace(/^./, (first) => first.toUpperCase());

/**
 * @param {unknown} value
 * @param {(name: string) => string} title
 * @returns {Content}
 */
function present(value, title, depth = 0) {
  if (value === null || value === "") return html("span", { class: "plain" }, "none");
  if (typeof value !== "object") return html("p", { class: "said" }, exact(String(value)));
  const entries = Object.entries(value ?? {});
  if (!entries.length) return present(null, title);
  if (Array.isArray(value) && value.every((each) => typeof each === "string")) {
    return html("div", { class: "tokens" }, value.map((each) => html("code", {}, exact(each))));
  }
  if (depth >= MAX_DEPTH) return html("pre", {}, exact(JSON.stringify(value, null, 2)));
  return html("dl", {}, entries.map(([name, each]) =>
    [html("dt", {}, exact(title(name))), html("dd", {}, present(each, title, depth + 1))]));
}

/** @param {Approval} request */
export function change({ kind, change: whole }) {
  if (kind === "question") {
    return Object.keys(whole ?? {}).length > 0 && card("Details", present(whole, (name) => name));
  }
  const { files = {}, ...rest } = whole ?? {};
  const parts = Object.entries(rest);
  const isSection = (/** @type {[string, unknown]} */ [, value]) => value instanceof Object && !Array.isArray(value);
  return [
    card("The change", present(Object.fromEntries(parts.filter((part) => !isSection(part))), label)),
    ...parts.filter(isSection).map(([name, value]) => card(`The ${words(name)}`, present(value, label))),
    ...Object.entries(files).map(([name, text]) => card(html("code", {}, exact(name)), html("pre", {}, exact(String(text))))),
  ];
}
