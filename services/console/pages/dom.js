// Builds and updates the page. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | false | undefined} Child */

/** A longer name loses its middle. */
const longestName = 120;

/**
 * Spells out control characters and invisible formatting as the command line does, so that a direction mark in a name reorders nothing.
 * @param {string} text
 */
const escaped = (text) => text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (character) => {
  const code = character.codePointAt(0)?.toString(16) ?? "";
  return code.length > 4 ? `\\U${code.padStart(8, "0")}` : `\\u${code.padStart(4, "0")}`;
});

/**
 * @param {string} tag a tag's name, then classes: "td.number"
 * @param {Record<string, string>} attributes
 * @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, key === "title" ? escaped(value) : value);
  for (const child of children) if (child) element.append(typeof child === "string" ? escaped(child) : child);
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
  // On a narrow screen a cell shows its column's title, and one that says nothing is left out.
  const titles = [...table.querySelectorAll("thead th")].map((heading) => heading.textContent ?? "");
  for (const [at, cell] of rows.flatMap((row) => [...[...row.children].entries()])) {
    cell.setAttribute("data-title", titles[at] ?? "");
    cell.toggleAttribute("data-blank", cell.textContent?.trim() === "–");
  }
  table.hidden = rows.length === 0;
  show(table.tBodies[0], ...rows);
  show(/** @type {Element} */ (byId(id).querySelector(".empty")), rows.length === 0 && whenEmpty);
}

/**
 * Fills a row of totals.
 * @param {string} id
 * @param {[string, string][]} tiles labels and values
 */
export const showTiles = (id, tiles) => show(byId(id), ...tiles.map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))));

/**
 * Isolates a name, which may be written from right to left. It wraps, since its end is often all that tells it from the next.
 * @param {string | undefined} text
 */
export function name(text) {
  const characters = [...(text || "–")];
  /** @param {string[]} part */
  const breakable = (part) => part.join("").split(/(?<=[./@_])/).flatMap((piece) => [el("wbr"), piece]).slice(1);
  if (characters.length <= longestName) return el("bdi", {}, ...breakable(characters));
  return el("bdi", { title: characters.join("") }, ...breakable([...characters.slice(0, longestName / 2), "…", ...characters.slice(-longestName / 2)]));
}

/**
 * Opens a pod's explanation.
 * @param {string} pod its namespace/name or its UID
 * @param {string} text
 */
export const podLink = (pod, text = pod) => el("button.link", { type: "button", value: pod, "aria-haspopup": "dialog" }, name(text));

/** @param {...Child} children */
export const rowHeading = (...children) => el("th", { scope: "row" }, ...children);

/**
 * @param {string} text
 * @param {string} tone good, busy, warn, bad or plain
 */
export const badge = (text, tone) => el(`span.badge.${tone}`, {}, text);

/**
 * Draws figures that stand beside it as text.
 * @param {number} value
 * @param {number | undefined} max
 * @param {string} tone
 * @param {...Child} text
 */
export const gauge = (value, max, tone, ...text) =>
  el("div.gauge", {}, el(`progress.${tone}`, { value: String(max === undefined ? 0 : value), max: String(max || 1), "aria-hidden": "true" }), ...text);
