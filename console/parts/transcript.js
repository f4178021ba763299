// A chat's messages, as they arrive.

import { ApiError, events, path } from "../api.js";
import { html, show } from "../dom.js";
import { clock } from "../format.js";
import { icon } from "./icons.js";
import { avatar, problem, untrusted } from "./widgets.js";

/** @typedef {import("../types").Message} Message */

const MAX_SHOWN = 500;
const RETRY_MS = 2000;
const NEAR_END_PIXELS = 80;

/**
 * @param {Message} message
 * @param {string} myKey
 */
function line({ kind, sender, receiver, content, timestamp, untrusted: marked }, myKey) {
  const time = html("time", { datetime: timestamp, title: new Date(timestamp).toLocaleString() }, clock(timestamp));
  const text = html("p", { class: "said" }, content);
  const mark = marked && untrusted();
  if (kind === "notice") return html("article", { class: "notice", "aria-label": "Notice" }, icon("info"), text, mark, time);
  if (kind === "handoff") {
    const title = [html("strong", {}, sender), " handed work to ", html("strong", {}, receiver)];
    return html("article", { class: "handoff", "aria-label": "Hand-off" },
      html("header", {}, icon("handoff"), html("span", {}, title), mark, time), text);
  }
  const person = kind === "message";
  const name = person && sender === myKey ? "You" : sender;
  return html("article", { class: person ? "person" : "answer", "aria-label": person ? "Message" : "Answer" },
    !person && avatar(sender ?? ""), html("header", {}, html("strong", {}, name), mark, time), text);
}

/** The element keeps itself up to date, so a page gives the same one at each refresh. */
export class Transcript {
  #earlier = html("p", { class: "aside", hidden: true }, `Only the last ${MAX_SHOWN} messages are shown.`);
  #lines = html("div", { class: "lines", role: "log", "aria-label": "Messages" });
  #status = html("div", { role: "status" });
  element = html("div", { class: "transcript", "data-key": "transcript", tabindex: 0 },
    this.#earlier, this.#lines, this.#status);
  #cursor = "";
  #chat = "";
  #atEnd = true;

  /**
   * @param {import("../view.js").View} view
   * @param {string} group
   * @param {string} thread
   */
  constructor(view, group, thread) {
    const { element } = this;
    element.addEventListener("scroll", () => {
      this.#atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < NEAR_END_PIXELS;
    });
    const sizes = new ResizeObserver(() => this.#atEnd && this.scrollToEnd());
    for (const part of [element, this.#lines, this.#status]) sizes.observe(part);
    view.whileSeen((signal) => this.#follow(view, group, thread, signal));
  }

  scrollToEnd() {
    this.#atEnd = true;
    this.element.scrollTop = this.element.scrollHeight;
  }

  /**
   * @param {import("../view.js").View} view
   * @param {string} group
   * @param {string} thread
   * @param {AbortSignal} signal
   */
  async #follow(view, group, thread, signal) {
    while (!signal.aborted) {
      const query = { thread, cursor: this.#cursor, all: "true", stream: "true" };
      try {
        for await (const { type, message } of events(path`/ui/chat/${group}/messages`, { query, signal })) {
          if (type === "message") this.#add(message, view.me.id);
          if (type === "idle") {
            show(this.#status, !this.#cursor && html("p", { class: "aside" }, "Nothing has been said in this thread yet."));
            view.refresh();
          }
        }
      } catch (error) {
        if (signal.aborted) return;
        const passing = error instanceof ApiError && error.code === "unreachable";
        show(this.#status, passing ? html("p", { class: "aside" }, "Reconnecting…") : problem(error));
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  /**
   * @param {Message} message
   * @param {string} myKey
   */
  #add(message, myKey) {
    // The thread may have been deleted elsewhere, and begun again.
    if (message.conversationId !== this.#chat) {
      this.#lines.replaceChildren();
      this.#earlier.hidden = true;
    }
    this.#chat = message.conversationId;
    this.#cursor = message.cursor;
    this.#lines.append(line(message, myKey));
    if (this.#lines.childElementCount > MAX_SHOWN) {
      this.#lines.firstElementChild?.remove();
      this.#earlier.hidden = false;
    }
    show(this.#status, html("p", { class: "working" }, html("i"), html("i"), html("i"), "Working"));
  }
}
