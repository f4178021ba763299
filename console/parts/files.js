// A sandbox's files. Whatever one claims to be, it is shown as plain text or saved as plain bytes.

import { ApiError, call, list, path, queryString, request } from "../api.js";
import { html } from "../dom.js";
import { bytes } from "../format.js";
import { action } from "./actions.js";
import { icon } from "./icons.js";
import { empty, paging, problem, table, when } from "./widgets.js";

/** @typedef {import("../types").Entry} Entry */

const MAX_SHOWN = 256 * 1024;
const MAX_SAVED = 256 * 1024 * 1024;

/**
 * The length that was asked for is not trusted, as the sandbox does the reading.
 * @param {string} id
 * @param {Entry} entry
 * @param {number} length
 */
async function read(id, entry, length) {
  const response = await request("GET", path`/sandboxes/${id}/files/content`, { query: { path: entry.path, length } });
  const reader = /** @type {ReadableStream<Uint8Array>} */ (response.body).getReader();
  const pieces = [];
  for (let left = length; left > 0; ) {
    const { value } = await reader.read();
    if (!value) break;
    pieces.push(value.slice(0, left));
    left -= value.length;
  }
  await reader.cancel();
  return new Blob(pieces, { type: "application/octet-stream" });
}

/**
 * @param {string} id
 * @param {Entry} entry
 */
async function save(id, entry) {
  const content = entry.size <= MAX_SAVED && (await read(id, entry, MAX_SAVED + 1));
  if (!content || content.size > MAX_SAVED) {
    const message = `The console downloads up to ${bytes(MAX_SAVED)}`;
    throw new ApiError({ code: "too_large", message, hint: "Use `sandpen cp`." });
  }
  const address = URL.createObjectURL(content);
  html("a", { href: address, download: entry.name }).click();
  URL.revokeObjectURL(address);
}

/**
 * @param {string} id
 * @param {Entry} entry
 */
async function readFile(id, entry) {
  const text = await (await read(id, entry, MAX_SHOWN)).text();
  const cut = entry.size > MAX_SHOWN && `, of which the first ${bytes(MAX_SHOWN)} are shown`;
  return () => text.includes("\0") || !text
    ? empty(text ? "This is not text" : "This file is empty", `It has ${bytes(entry.size)}.`)
    : html("div", { class: "card" },
      html("small", {}, bytes(entry.size), cut), html("pre", { class: "file", tabindex: 0 }, text));
}

/**
 * @param {string} id
 * @param {string} place
 * @param {import("../dom.js").Content[]} content
 */
function link(id, place, ...content) {
  return html("a", { href: path`/console/sandboxes/${id}/files` + queryString({ path: place }) }, ...content);
}

/**
 * @param {import("../view.js").View} view
 * @param {string} id
 * @param {string} place
 */
async function readFolder(view, id, place) {
  /** @type {{items: Entry[], more: boolean}} */
  const { items, more } = await list(path`/sandboxes/${id}/files/list`, paging(view, 500)[0], { path: place });
  const isFolder = (/** @type {Entry} */ entry) => entry.type === "directory";
  items.sort((one, other) => Number(isFolder(other)) - Number(isFolder(one)));
  return () => !items.length ? empty("This folder is empty", "Files appear here when you reload.") : [
    table("Files", items, (entry) => String(items.indexOf(entry)), [
      {
        title: "Name",
        cell: (entry) => [
          link(id, entry.path, icon(isFolder(entry) ? "folder" : "file"), " ", entry.name),
          entry.target && html("small", {}, ` → ${entry.target}`),
        ],
      },
      { title: "Size", class: "number", cell: (entry) => entry.type === "file" && bytes(entry.size) },
      { title: "Modified", class: "number wide", cell: (entry) => when(entry.modified_at) },
    ]),
    more && paging(view, 500)[1],
  ];
}

/**
 * It reads only when asked, because reading counts as work, and would keep an idle sandbox from pausing.
 * @param {import("../view.js").View} view
 */
export function files(view) {
  const place = view.parameter("path") || "/workspace";
  /** @type {{address: string, loaded: ReturnType<typeof load>} | null} */
  let last = null;

  /** @param {string} id */
  async function load(id) {
    try {
      /** @type {Entry} */
      const entry = await call("GET", path`/sandboxes/${id}/files/stat`, { query: { path: place, follow: "true" } });
      if (entry.type === "file") return { file: entry, draw: await readFile(id, entry) };
      if (entry.type === "directory") return { draw: await readFolder(view, id, place) };
      return { draw: () => empty("This is a special file", "Devices, pipes and sockets cannot be shown.") };
    } catch (error) {
      return { draw: () => problem(error) };
    }
  }

  const reload = () => {
    last = null;
    return view.refresh();
  };

  return async (/** @type {import("../types").Sandbox} */ { id, state }) => {
    if (state === "stopped") return empty("Its files are gone", "A sandbox's disk is destroyed when it stops.");
    if (state !== "running") return empty(`This sandbox is ${state}`, "Its files can be read while it runs.");
    if (last?.address !== location.search) last = { address: location.search, loaded: load(id) };
    const { file, draw } = await last.loaded;
    const names = place.split("/").filter(Boolean);
    const crumbs = names.map((name, index) => [index > 0 && "/", link(id, `/${names.slice(0, index + 1).join("/")}`, name)]);
    return [
      html("div", { class: "row toolbar" },
        html("nav", { class: "crumbs", "aria-label": "Path" }, link(id, "/", "/"), crumbs),
        html("div", { class: "row" }, file && action("Download", () => save(id, file)), action("Reload", reload))),
      html("div", { class: "page" }, draw()),
    ];
  };
}
