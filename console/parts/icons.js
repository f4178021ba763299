import { html, svg } from "../dom.js";

const PATHS = {
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  bars: "M5 20v-7M12 20V4M19 20V9",
  key: "M11 13l9-9M17 7l3 3M12 16a4 4 0 1 1-8 0 4 4 0 0 1 8 0",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  folder: "M3 6h6l2 3h10v10H3z",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  prompt: "M5 7l5 5-5 5M13 17h6",
  code: "M9 7l-5 5 5 5M15 7l5 5-5 5",
  globe: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  handoff: "M4 12h16M14 6l6 6-6 6",
  check: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  info: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 11v5M12 8v.01",
  barred: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M6 6l12 12",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}

export const logo = () => html("img", { src: "/console/static/icon.svg", alt: "", width: 26, height: 26 });
