import { signInWithKey } from "../api.js";
import { html } from "../dom.js";
import { form } from "./actions.js";
import { logo } from "./icons.js";
import { field, problem } from "./widgets.js";

/**
 * @param {() => unknown} done
 * @param {unknown} error why the last try failed, if one did
 */
export function signIn(done, error) {
  const input = html("input", { name: "key", type: "password", required: true, autocomplete: "off", placeholder: "spn_…" });
  return html("main", { class: "alone" },
    html("div", { class: "brand" }, logo(), "Sandpen"),
    html("div", { class: "card" }, form(({ key }) => signInWithKey(key).then(done),
      html("h1", {}, "Sign in"),
      html("p", {}, "Run ", html("code", {}, "sandpen console"), " in a terminal, or give a key."),
      field("API key", input, "It is traded for a session of 12 hours, and is not kept."),
      !isSecureContext && html("p", { class: "warn" }, "This is plain HTTP, so anyone on the way can read the key."),
      html("button", { class: "primary" }, "Sign in"),
      error !== undefined && problem(error))));
}
