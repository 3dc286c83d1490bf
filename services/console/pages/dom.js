// Builds and updates the page. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @param {string} tag a tag's name, then classes: "td.number"
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {Node} node */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/**
 * Gives a parent these children and keeps the nodes that it has, matched by data-key or else by
 * position, so that a refresh disturbs neither focus nor a selection nor a screen reader.
 * @param {Element} parent
 * @param {...Child} children
 */
export function show(parent, ...children) {
  const wanted = [...el("div", {}, ...children).childNodes];
  const keys = new Set(wanted.map(keyOf));
  /** @type {Map<string | undefined, Node>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    if (keyOf(node) === undefined) continue;
    if (keys.has(keyOf(node))) kept.set(keyOf(node), node);
    else node.remove();
  }
  wanted.forEach((fresh, index) => {
    const here = parent.childNodes.item(index);
    const old = keyOf(fresh) === undefined && keyOf(here) === undefined ? here : kept.get(keyOf(fresh));
    const node = old?.nodeName === fresh.nodeName ? patch(old, fresh) : fresh;
    if (node !== here) parent.insertBefore(node, here);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    show(old, ...fresh.childNodes);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/**
 * Fills a section's table, or says why it has no rows.
 * @param {string} id
 * @param {HTMLElement[]} rows
 * @param {string} whenEmpty
 */
export function showRows(id, rows, whenEmpty) {
  const table = /** @type {HTMLTableElement} */ (byId(id).querySelector("table"));
  table.hidden = rows.length === 0;
  show(table.tBodies[0], ...rows);
  show(/** @type {Element} */ (byId(id).querySelector(".empty")), rows.length === 0 && whenEmpty);
}

/**
 * Isolates a name, whose direction marks could otherwise reorder the text around it.
 * @param {string | undefined} text
 */
export const name = (text) => el("bdi", {}, text || "–");

/**
 * @param {string} text
 * @param {string} tone good, busy, warn, bad or plain
 */
export const badge = (text, tone) => el(`span.badge.${tone}`, {}, text);

/**
 * Draws figures that stand beside it as text.
 * @param {number} value
 * @param {number} max
 * @param {string} tone
 */
export const bar = (value, max, tone) =>
  el(`progress.${tone}`, { value: String(value), max: String(max || 1), "aria-hidden": "true" });
