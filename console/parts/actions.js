// Buttons, forms and dialogs that change something, and say so if that fails.

import { html, show } from "../dom.js";
import { problem } from "./widgets.js";

/** @typedef {import("../dom.js").Content} Content */
/** @typedef {(values: Record<string, string>) => Promise<unknown>} Submit */

export const notices = html("div", { class: "notices" });

/**
 * Runs `work`, unless the element's last is still under way. It is not disabled, which would lose the focus.
 * @param {Event} event
 * @param {(element: HTMLElement) => unknown} work
 * @param {(error: unknown, element: HTMLElement) => void} fail
 */
async function busy(event, work, fail) {
  const element = /** @type {HTMLElement} */ (event.currentTarget);
  event.preventDefault();
  if (element.hasAttribute("aria-busy")) return;
  element.setAttribute("aria-busy", "true");
  try {
    await work(element);
  } catch (error) {
    fail(error, element);
  } finally {
    element.removeAttribute("aria-busy");
  }
}

/** @param {unknown} error */
function notify(error) {
  const notice = problem(error);
  notice.append(html("button", { onclick: () => notice.remove() }, "Dismiss"));
  notices.replaceChildren(notice);
}

/**
 * @param {Content} label
 * @param {() => unknown} work
 * @param {import("../dom.js").Attributes} [attributes]
 */
export function action(label, work, attributes) {
  const key = typeof label === "string" && label;
  return html("button", { type: "button", "data-key": key, ...attributes, onclick: (event) => busy(event, work, notify) },
    label);
}

/**
 * What was typed stays if `submit` fails.
 * @param {Submit} submit
 * @param {Content[]} content
 */
export function form(submit, ...content) {
  const send = (/** @type {HTMLElement} */ element) => {
    const entries = [...new FormData(/** @type {HTMLFormElement} */ (element))];
    element.querySelector(".banner")?.remove();
    return submit(Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()])));
  };
  return html("form", { onsubmit: (event) => busy(event, send, (error, element) => element.append(problem(error))) },
    ...content);
}

/**
 * @param {string} title
 * @param {Content} content
 * @param {{verb: string, submit: Submit, danger?: boolean}} [question] Without one it can only be closed.
 */
export function dialog(title, content, question) {
  // Debian 12's TypeScript does not know these two methods.
  const box = /** @type {HTMLDialogElement & {showModal(): void, close(): void}} */ (
    html("dialog", { "aria-label": title, onclose: () => box.remove() }));
  const submit = /** @type {Submit} */ (async (values) => {
    await question?.submit(values);
    box.close();
  });
  show(box, form(submit, html("h2", {}, title), content, html("div", { class: "row end" },
    html("button", { type: "button", onclick: () => box.close() }, question ? "Cancel" : "Done"),
    question && html("button", { class: question.danger ? "danger solid" : "primary" }, question.verb))));
  document.body.append(box);
  box.showModal();
}

/**
 * Shows something that cannot be looked up again, ready to be copied.
 * @param {string} label
 * @param {string} secret
 */
export function copyable(label, secret) {
  const input = html("input", { readonly: true, value: secret, "aria-label": label });
  input.addEventListener("focus", () => input.select());
  const copy = action("Copy", async () => {
    await navigator.clipboard.writeText(secret);
    show(copy, "Copied");
  });
  return html("div", { class: "row copyable" }, input, isSecureContext && copy);
}
