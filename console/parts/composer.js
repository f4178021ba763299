// Where a person writes to an agent or a channel.

import { call } from "../api.js";
import { html, show } from "../dom.js";
import { form } from "./actions.js";

/**
 * What is typed stays until the server has taken it.
 * @param {import("../types").Group} group
 * @param {string} thread
 * @param {() => void} onSent
 */
export function composer(group, thread, onSent) {
  const keys = "Enter sends. Shift+Enter starts a new line.";
  const hint = html("small", { "aria-live": "polite" }, keys);
  const text = html("textarea", {
    rows: 2,
    required: true,
    "aria-label": "Message",
    placeholder: group.members ? "Write to the channel, and @mention who should answer" : `Write to ${group.name}`,
  });
  const element = form(async ({ outside }) => {
    const sent = text.value;
    const body = { agentGroupID: group.id, thread, text: sent, untrusted: Boolean(outside) };
    const { engaged } = await call("POST", "/ui/chat/send", { body });
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
    show(hint, engaged.length ? keys : html("span", { class: "warn" }, "That engaged nobody. Mention an agent by its @name."));
    text.focus();
    onSent();
  }, text, html("div", { class: "row" }, hint,
    html("label", { title: "Marks the conversation as untrusted, for good" },
      html("input", { type: "checkbox", name: "outside" }), "Holds outside text"),
    html("button", { class: "primary" }, "Send")));
  text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element.requestSubmit();
  });
  element.className = "composer";
  element.dataset.key = "composer";
  return element;
}
