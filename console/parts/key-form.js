// A key's settings, for making one, changing one and approving a login.

import { html } from "../dom.js";
import { field } from "./widgets.js";

const ROLES = {
  full: "full: runs sandboxes in its project",
  "read-only": "read-only: sees sandboxes and their cost",
  approver: "approver: answers agents' requests",
  owner: "owner: everything, keys included",
};

/** @param {Partial<import("../types").Key>} key the values to start with */
export function keyFields({ id, name, role, project, daily_limit_micros: limit }) {
  const options = Object.entries(ROLES).map(([value, text]) => html("option", { value, selected: value === role }, text));
  const dollars = { name: "limit", type: "number", min: 0, step: "any", placeholder: "No limit" };
  const days = { name: "days", type: "number", min: 1, max: 3650, placeholder: id ? "As it is" : "Never" };
  return [
    !id && field("Name", html("input", { name: "name", value: name, required: true, autocomplete: "off" })),
    field("Role", html("select", { name: "role" }, options)),
    field("Project", html("input", { name: "project", value: project, required: true })),
    html("div", { class: "pair" },
      field("Daily limit ($)", html("input", { ...dollars, value: limit == null ? null : limit / 1e6 })),
      field("Expires in (days)", html("input", days))),
  ];
}

/** @param {Record<string, string>} values of those fields */
export function keySettings({ name, role, project, limit, days }) {
  return {
    name,
    role,
    project,
    daily_limit_micros: limit ? Math.round(Number(limit) * 1e6) : "none",
    expires_in_seconds: days ? Number(days) * 86400 : undefined,
  };
}
