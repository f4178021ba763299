// A sandbox's previews. Each has an origin of its own, and opens in a tab that cannot reach this one.

import { call, list, path } from "../api.js";
import { html } from "../dom.js";
import { action, copyable, dialog } from "./actions.js";
import { empty, field, table, when } from "./widgets.js";

/** @typedef {import("../types").Preview} Preview */

/** @param {Preview} preview with its token */
function present({ port, url }) {
  dialog(`Preview of port ${port}`, [
    html("p", {}, "Anyone with this address can open it for an hour. It is not shown again."),
    copyable("Address", url),
    html("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, "Open in a new tab"),
  ]);
}

/** @param {import("../view.js").View} view */
export function previews(view) {
  return async (/** @type {import("../types").Sandbox} */ sandbox) => {
    if (sandbox.stopped_at) return empty("No previews", "They end when their sandbox stops.");
    const route = path`/sandboxes/${sandbox.id}/previews`;
    /** @type {{items: Preview[]}} */
    const { items } = await list(route, 1000);
    /** @type {(method: string, rest: string, body?: object) => Promise<Preview>} */
    const change = (method, rest, body) => call(method, route + rest, { body }).finally(() => view.refresh());
    const create = () => dialog("New preview",
      field("Port", html("input", { name: "port", type: "number", min: 1, max: 65535, required: true }),
        "Where a server in the sandbox listens."),
      { verb: "Create", submit: ({ port }) => change("POST", "", { port: Number(port) }).then(present) });
    const buttons = (/** @type {Preview} */ { id }) => view.mayUse && [
      action("New address", () => change("POST", path`/${id}/rotate`).then(present)),
      action("Revoke", () => change("DELETE", path`/${id}`), { class: "danger" }),
    ];
    return [
      view.mayUse && html("div", { class: "row end" }, action("New preview", create)),
      !items.length ? empty("No previews", "A preview is a private HTTPS address for a port in the sandbox.")
        : table("Previews", items, ({ id }) => id, [
          { title: "Port", cell: ({ port }) => html("strong", {}, port) },
          { title: "Origin", class: "wide", cell: ({ origin }) => html("code", {}, origin) },
          { title: "Expires", cell: ({ expires_at }) => when(expires_at) },
          { title: "", class: "number", cell: buttons },
        ]),
    ];
  };
}
