// Calls to the server, and the session that they carry.

/** @typedef {Record<string, string | number | string[] | null | undefined>} Query */
/** @typedef {{query?: Query, body?: object, key?: string, signal?: AbortSignal}} Options */

const SESSION = "sandpen.session.1";

export class ApiError extends Error {
  /** @param {{code: string, message: string, hint: string}} error */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** Fires "end" when the session has ended, here or in another tab. */
export const session = new EventTarget();

export const hasSession = () => localStorage.getItem(SESSION) !== null;

function forgetSession() {
  localStorage.removeItem(SESSION);
  session.dispatchEvent(new Event("end"));
}

addEventListener("storage", (event) => {
  if (event.key === SESSION) location.reload();
});

/** @param {Query} query */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().flatMap((value) => (value === "" ? [] : `${name}=${encodeURIComponent(value)}`)));
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/**
 * A template tag that keeps each value within its own segment of a path.
 * @param {TemplateStringsArray} parts
 * @param {string[]} values
 */
export function path(parts, ...values) {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** @returns {never} */
function unreachable() {
  const hint = "Check that it is running, and that `sandpen console` is too if you came that way.";
  throw new ApiError({ code: "unreachable", message: "The server does not answer", hint });
}

/**
 * @param {string} method
 * @param {string} route
 * @param {Options} options
 */
export async function request(method, route, { query = {}, body, key, signal } = {}) {
  const token = key ?? localStorage.getItem(SESSION);
  const response = await fetch(`/v1${route}${queryString(query)}`, {
    method,
    signal,
    cache: "no-store",
    body: body && JSON.stringify(body),
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(body && { "Content-Type": "application/json" }),
    },
  }).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 401 && key === undefined) forgetSession();
  const answer = await response.json().catch(() => null);
  const fallback = { code: "unreachable", message: `The answer was HTTP ${response.status}`, hint: "" };
  throw new ApiError(answer?.error ?? fallback);
}

/**
 * @param {string} method
 * @param {string} route
 * @param {Options} [options]
 * @returns {Promise<any>} one of the types in types.d.ts
 */
export async function call(method, route, options) {
  const response = await request(method, route, options);
  return response.status === 204 ? null : response.json();
}

/**
 * @param {string} route
 * @param {Query} [query]
 */
export const get = (route, query) => call("GET", route, { query });

/**
 * Like `get`, but an integer that a number would round is given as its digits.
 * @param {string} route
 */
export async function getExactly(route) {
  /** @type {(name: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) =>
    (Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source ?? `about ${value}` : value);
  return JSON.parse(await (await request("GET", route)).text(), keepDigits);
}

/**
 * The events of a stream of JSON lines, as they arrive.
 * @param {string} route
 * @param {Options} options
 * @returns {AsyncGenerator<any>}
 */
export async function* events(route, options) {
  const { body } = await request("GET", route, options);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.type === "error") throw new ApiError(event.error);
      yield event;
    }
  }
}

/**
 * Reads pages until there are `count` items or no more.
 * @param {string} route
 * @param {number} count
 * @param {Query} [query]
 * @returns {Promise<{items: any[], more: boolean}>}
 */
export async function list(route, count, query) {
  const items = [];
  /** @type {string | null} */
  let cursor = null;
  do {
    /** @type {{items: unknown[], next_cursor: string | null}} */
    const page = await get(route, { ...query, cursor, limit: Math.min(count - items.length, 1000) });
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor && items.length < count);
  return { items, more: Boolean(cursor) };
}

/** @param {string} ticket */
export async function signInWithTicket(ticket) {
  const { token } = await call("POST", "/session", { body: { ticket }, key: "" });
  localStorage.setItem(SESSION, token);
}

/**
 * The key is used once, and not kept.
 * @param {string} key
 */
export async function signInWithKey(key) {
  if (!/^[!-~]+$/.test(key)) {
    throw new ApiError({ code: "unauthorized", message: "That is not a key", hint: "One starts with spn_ or e2b_." });
  }
  await signInWithTicket((await call("POST", "/tickets", { key })).token);
}

export async function signOut() {
  await call("DELETE", "/session");
  forgetSession();
}
