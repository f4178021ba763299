// What a page is given: its address, its place on the screen, and a way to stay fresh.

import { queryString } from "./api.js";
import { html, show } from "./dom.js";
import { problem } from "./parts/widgets.js";

/** @typedef {import("./dom.js").Content} Content */

// The last page stays this long, so that a quick one replaces it without a flash.
const HANDOVER_MS = 300;

/** @param {string} address */
export function navigate(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export class View {
  #root;
  #alert = html("div");
  #body = html("div", { class: "page" }, html("p", { class: "loading" }, "Loading…"));
  #closed = new AbortController();
  #round = 0;
  #timer = 0;
  #seconds = 0;
  /** @type {() => Promise<Content>} */
  #draw = async () => null;

  /**
   * @param {Element} root
   * @param {import("./types").Key} me
   * @param {string[]} segments of the path, after the page's own
   */
  constructor(root, me, segments) {
    this.me = me;
    this.segments = segments;
    this.#root = root;
    for (const child of root.children) child.toggleAttribute("inert", true);
    setTimeout(() => this.#appear(), HANDOVER_MS);
    const { signal } = this.#closed;
    document.addEventListener("visibilitychange", () => this.#seconds && this.#tick(), { signal });
  }

  /** Whether the key may look inside sandboxes, and change them. */
  get mayUse() {
    return this.me.role === "owner" || this.me.role === "full";
  }

  /** @param {string} name */
  parameter(name) {
    return new URLSearchParams(location.search).get(name) ?? "";
  }

  /**
   * Choices live in the address, so that they survive a reload and can be sent to someone.
   * @param {string} name
   * @param {string | number} value
   * @param {number} delay in ms, within which another choice may follow
   */
  choose(name, value, delay = 0) {
    const query = { ...Object.fromEntries(new URLSearchParams(location.search)), [name]: value };
    history.replaceState(null, "", location.pathname + queryString(query));
    clearTimeout(this.#timer);
    this.#round++;
    this.#timer = setTimeout(() => this.refresh(), delay);
  }

  /**
   * Shows what `draw` gives, now and then every so often while the page can be seen.
   * @param {() => Promise<Content>} draw
   * @param {number} seconds 0 for only when asked
   */
  start(draw, seconds) {
    this.#draw = draw;
    this.#seconds = seconds;
    this.refresh();
  }

  /** After a failure the last good content stays, under the reason. */
  async refresh() {
    const round = ++this.#round;
    clearTimeout(this.#timer);
    const result = await this.#draw().then((content) => ({ content }), (error) => ({ error }));
    if (round !== this.#round || this.#closed.signal.aborted) return;
    if ("content" in result) show(this.#body, result.content);
    else this.#body.querySelector(".loading")?.remove();
    show(this.#alert, "error" in result && problem(result.error, () => this.refresh()));
    this.#appear();
    if (this.#seconds) this.#timer = setTimeout(() => this.#tick(), this.#seconds * 1000);
  }

  /**
   * Starts `work` whenever the page comes into view, and aborts it when it leaves. A browser has only a few
   * connections to a server, which streams in hidden tabs would use up.
   * @param {(signal: AbortSignal) => unknown} work
   */
  whileSeen(work) {
    const { signal } = this.#closed;
    let running = new AbortController();
    const review = () => {
      running.abort();
      running = new AbortController();
      if (!document.hidden && !signal.aborted) work(running.signal);
    };
    document.addEventListener("visibilitychange", review, { signal });
    signal.addEventListener("abort", review);
    review();
  }

  #appear() {
    if (!this.#closed.signal.aborted && !this.#body.isConnected) this.#root.replaceChildren(this.#alert, this.#body);
  }

  #tick() {
    if (!document.hidden) this.refresh();
  }

  close() {
    this.#closed.abort();
    clearTimeout(this.#timer);
  }
}
