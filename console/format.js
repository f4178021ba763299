// Numbers and times, as people read them.

/**
 * Small amounts keep enough digits to be seen.
 * @param {number} micros
 */
export function dollars(micros) {
  const digits = micros >= 1e6 ? 2 : micros >= 1e4 ? 4 : 6;
  return `$${(micros / 1e6).toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: digits })}`;
}

/** @param {number} count */
export function bytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  const value = count / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60e3) return `${Number((ms / 1000).toFixed(ms < 10e3 ? 1 : 0))} s`;
  if (ms < 90 * 60e3) return `${Math.round(ms / 60e3)} min`;
  if (ms < 48 * 3600e3) return `${Number((ms / 3600e3).toFixed(1))} h`;
  return `${Math.round(ms / 86400e3)} days`;
}

/** @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  if (Math.abs(ahead) < 10e3) return "just now";
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {number} used */
export const cores = (used) => `${used.toFixed(2)} vCPU`;

/** @param {string} name such as "missing_import" */
export const words = (name) => name.replace(/[_.]/g, " ");

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
