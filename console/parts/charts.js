// Charts stretch to fit their place, so their text is HTML around the drawing.

import { html, svg } from "../dom.js";
import { sum } from "../format.js";

/** @typedef {{time: number, value: number}} Point */
/** @typedef {{label: string, parts: {name: string, value: number}[]}} Bar */

/**
 * @param {string} label
 * @param {import("../dom.js").Content[]} shapes on a square of 100
 */
function canvas(label, ...shapes) {
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, ...shapes);
}

/**
 * @param {string} kind cpu, memory or cost, which picks the colour
 * @param {Point[]} points
 * @param {number} floor the least that the top of the chart may stand for
 * @param {(point: Point) => string} [describe] for a tip over each point
 */
export function lineChart(kind, points, floor, describe) {
  if (points.length < 2) return html("div", { class: "line waiting" });
  const first = points[0].time;
  const span = points[points.length - 1].time - first || 1;
  const top = Math.max(floor, ...points.map(({ value }) => value * 1.15));
  const x = (/** @type {Point} */ { time }) => ((time - first) / span) * 100;
  const line = points.map((point) => `${x(point).toFixed(2)},${(98 - (point.value / top) * 96).toFixed(2)}`).join(" ");
  const tips = describe && points.slice(1).map((point, index) =>
    svg("rect", { class: "tip", x: x(points[index]), width: x(point) - x(points[index]), height: 100 },
      svg("title", {}, describe(point))));
  return html("div", { class: `line ${kind}` },
    canvas(`Recent ${kind}`, svg("polygon", { points: `0,100 ${line} 100,100` }), svg("polyline", { points: line }), tips));
}

/**
 * Each part's name is also its CSS class.
 * @param {string} label
 * @param {Bar[]} bars
 * @param {(value: number) => string} format
 */
export function barChart(label, bars, format) {
  const highest = Math.max(2, ...bars.map((bar) => sum(bar.parts.map(({ value }) => value))));
  const step = Math.max(2, 10 ** Math.floor(Math.log10(highest)));
  const top = Math.ceil(highest / step) * step;
  const width = 100 / bars.length;
  const shapes = bars.map((bar, index) => {
    const parts = bar.parts.filter(({ value }) => value > 0);
    let y = 100;
    const boxes = parts.map(({ name, value }) => {
      const height = (value / top) * 100;
      y -= height;
      return svg("rect", { class: name, x: (index + 0.15) * width, width: width * 0.7, y, height });
    });
    const tip = [bar.label, ...parts.map(({ name, value }) => `${name}: ${format(value)}`)].join("\n");
    return [...boxes, svg("rect", { class: "tip", x: index * width, width, height: 100 }, svg("title", {}, tip))];
  });
  const marks = [0, bars.length >> 1, bars.length - 1].map((index) => html("span", {}, bars[index]?.label));
  return html("div", { class: "bars" },
    html("div", { class: "scale" }, [top, top / 2, 0].map((value) => html("span", {}, format(value)))),
    canvas(label, svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }), shapes),
    html("div", { class: "marks" }, marks));
}
