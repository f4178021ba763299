// Pausing, waking, extending and stopping a sandbox.

import { call, path } from "../api.js";
import { html } from "../dom.js";
import { action, dialog } from "./actions.js";

const EXTENSION_SECONDS = 30 * 60;

/**
 * @param {import("../view.js").View} view
 * @param {import("../types").Sandbox} sandbox
 */
export function controls(view, { id, name, state }) {
  /** @type {(method: string, verb: string, body?: object) => () => Promise<void>} */
  const send = (method, verb, body) => () =>
    call(method, path`/sandboxes/${id}` + verb, { body }).finally(() => view.refresh());
  const stop = () => dialog(`Stop ${name ?? id}?`,
    html("p", {}, "Its processes end and its disk is destroyed. Its timeline and its cost are kept."),
    { verb: "Stop", danger: true, submit: send("DELETE", "") });
  return view.mayUse && [
    state === "running" && action("Add 30 min", send("POST", "/extend", { seconds: EXTENSION_SECONDS })),
    state === "running" && action("Pause", send("POST", "/pause"), { "data-key": "rest" }),
    state === "paused" && action("Wake", send("POST", "/wake"), { "data-key": "rest", class: "primary" }),
    (state === "running" || state === "paused") && action("Stop", stop, { class: "danger" }),
  ];
}
