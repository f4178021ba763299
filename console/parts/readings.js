// A running sandbox's samples, as lines to draw.

import { get, path } from "../api.js";

/** @typedef {import("./charts.js").Point} Point */
/** @typedef {{cpu: Point[], memory: Point[], cost: Point[]}} Readings */

// Over less time than this, the count of CPU time is too coarse to give a rate.
const MIN_RATE_MS = 1000;

/**
 * @param {import("../types").Sandbox} sandbox
 * @returns {Promise<Readings>}
 */
export async function readings(sandbox) {
  /** @type {import("../types").Sample[]} */
  let samples = [];
  if (sandbox.state === "running") {
    // It may have ended since it was listed, and the next refresh says so.
    samples = await get(path`/sandboxes/${sandbox.id}/samples`).then(({ items }) => items, () => []);
  }
  const timed = samples.map((sample) => ({ ...sample, time: Date.parse(sample.sampled_at) }));
  return {
    cpu: timed.slice(1).flatMap(({ time, cpu_ms }, index) => {
      const elapsed = time - timed[index].time;
      return elapsed < MIN_RATE_MS ? [] : { time, value: Math.max(0, cpu_ms - timed[index].cpu_ms) / elapsed };
    }),
    memory: timed.map(({ time, memory_bytes }) => ({ time, value: memory_bytes })),
    cost: timed.map(({ time, cost_micros }) => ({ time, value: cost_micros })),
  };
}

/**
 * @param {Point[]} points
 * @param {(value: number) => string} format
 */
export const latest = (points, format) => (points.length ? format(points[points.length - 1].value) : "–");
