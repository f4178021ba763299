// The only way anything gets onto the page. A string always becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content */
/** @typedef {(event: Event) => unknown} Handler */
/** @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes */

// Emoji and some scripts need these, though they take no room.
const JOINERS = /\u200c|\u200d|\ufe0e|\ufe0f/gu;
const UNSEEN = new RegExp(String.raw`(?!${JOINERS.source})[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\p{Default_Ignorable_Code_Point}]`, "gu");

/** @type {WeakMap<Element, Record<string, Handler>>} */
const handlers = new WeakMap();

/** @param {string} character */
function spell(character) {
  const code = character.codePointAt(0) ?? 0;
  if (code < 0x20) return String.fromCharCode(0x2400 + code);
  return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
}

/**
 * Spells out the characters that could hide or reorder what is around them.
 * @param {string} text
 */
export function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, spell);
}

/**
 * For what a person is to approve, in which not even a joiner may hide.
 * @param {string} text
 */
export const exact = (text) => text.replace(JOINERS, spell);

/** @param {Content[]} content */
function toNodes(content) {
  return content.flat(2).flatMap((leaf) => {
    if (leaf instanceof Node) return [leaf];
    return leaf || leaf === 0 ? [document.createTextNode(visible(String(leaf)))] : [];
  });
}

/** @param {Event} event */
function dispatch(event) {
  handlers.get(/** @type {Element} */ (event.currentTarget))?.[event.type]?.(event);
}

/**
 * @param {Element} element
 * @param {Record<string, Handler>} table
 */
function listen(element, table) {
  handlers.set(element, table);
  for (const type in table) element.addEventListener(type, dispatch);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  /** @type {Record<string, Handler>} */
  const table = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") table[name.slice("on".length)] = value;
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  listen(element, table);
  for (const node of toNodes(content)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function html(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // A refresh does not end the work that a button began.
    if (!fresh.hasAttribute(name) && name !== "aria-busy") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  listen(old, handlers.get(fresh) ?? {});
  show(old, [...fresh.childNodes]);
}

/**
 * Makes `parent` hold this content by changing as little as it can, so that focus, selection and
 * scrolling survive a refresh. Siblings that come and go are told apart by `data-key`.
 * @param {Element} parent
 * @param {Content[]} content
 */
export function show(parent, ...content) {
  const nodes = toNodes(content);
  const wanted = new Set(nodes.map(keyOf));
  /** @type {Map<string | null, Node>} */
  const keyed = new Map();
  for (const child of [...parent.childNodes]) {
    const key = keyOf(child);
    if (key !== null && !wanted.has(key)) child.remove();
    else if (key !== null) keyed.set(key, child);
  }
  nodes.forEach((fresh, index) => {
    const here = parent.childNodes[index] ?? null;
    const key = keyOf(fresh);
    const old = key === null ? here : keyed.get(key);
    const reusable = old && old.nodeName === fresh.nodeName && keyOf(old) === key;
    if (!reusable || old !== here) parent.insertBefore(reusable ? old : fresh, here);
    if (reusable && old !== fresh) update(old, fresh);
  });
  while (parent.childNodes.length > nodes.length) parent.lastChild?.remove();
}
