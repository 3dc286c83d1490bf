// A section is a table that is read and shown a page at a time.

import { currentView } from "./address.js";
import { byId, el, show, showRows } from "./dom.js";
import { number } from "./format.js";

/**
 * Reading and drawing are apart, so that the page can drop a whole round of answers.
 * @typedef {object} Part
 * @property {string} title
 * @property {() => boolean} place shows or hides it for the current view, and says whether it belongs there
 * @property {(status: Status) => Promise<() => void>} read
 */

/**
 * Cuts a page from a list that the API gives whole.
 * @template Item
 * @param {Item[]} items
 * @param {Page} page
 * @returns {List<Item>}
 */
export const pageFrom = (items, { offset, limit }) => ({ items: items.slice(offset, offset + limit), total: items.length });

/**
 * @template {List<unknown>} Answer
 * @param {object} definition
 * @param {string} definition.id
 * @param {Record<string, number>} definition.sizes the rows of a page, in each view that has the section
 * @param {(page: Page, status: Status) => Answer | Promise<Answer>} definition.read
 * @param {(answer: Answer, status: Status) => HTMLElement[]} definition.rows
 * @param {string | ((status: Status) => string)} [definition.empty] without it, the section is hidden while it has no rows
 * @returns {Part}
 */
export function section({ id, sizes, read, rows, empty }) {
  const card = byId(id);
  const title = card.querySelector("h2")?.textContent ?? id;
  const range = el("span.muted.range");
  const [previous, next] = [["previous", "‹"], ["next", "›"]].map(([way, sign]) => el(`button.${way}`, { type: "button", "aria-label": `${way} page` }, sign));
  const pager = el("nav", { "aria-label": `Pages of ${title}`, hidden: "" }, range, previous, next);
  card.querySelector(".heading")?.append(pager);

  let offset = 0;
  let vacant = empty === undefined;
  const size = () => sizes[currentView()];
  const filters = () => /** @type {HTMLInputElement[]} */ ([...card.querySelectorAll("input, select:not(.order)")]);
  const place = () => {
    card.hidden = vacant || !size();
    return Boolean(size());
  };

  card.addEventListener("input", () => (offset = 0));
  addEventListener("hashchange", () => (offset = 0));
  for (const button of [previous, next]) {
    button.addEventListener("click", () => {
      offset = Math.max(0, offset + (button === next ? size() : -size()));
      card.dispatchEvent(new Event("turn", { bubbles: true }));
    });
  }

  /** @type {Part["read"]} */
  async function readPage(status) {
    const page = { offset, limit: size() };
    const filtered = filters().some((control) => control.value.trim());
    const answer = await read(page, status);
    if (page.offset > 0 && page.offset >= answer.total && size()) {
      offset = Math.max(0, Math.ceil(answer.total / page.limit) - 1) * page.limit;
      return readPage(status);
    }
    return () => {
      const end = page.offset + answer.items.length;
      vacant = empty === undefined && answer.total === 0;
      place();
      showRows(id, rows(answer, status), filtered ? "Nothing matches." : typeof empty === "function" ? empty(status) : (empty ?? ""));
      pager.hidden = answer.total <= page.limit;
      show(range, `${number(page.offset + 1)}–${number(end)} of ${number(answer.total)}`);
      // A disabled button would drop the focus.
      previous.ariaDisabled = String(page.offset === 0);
      next.ariaDisabled = String(end >= answer.total);
    };
  }
  return { title, place, read: readPage };
}

/**
 * A part that is no table.
 * @param {string} id
 * @param {string} title
 * @param {string} view
 * @param {Part["read"]} read
 * @returns {Part}
 */
export const panel = (id, title, view, read) => ({ title, read, place: () => !(byId(id).hidden = currentView() !== view) });
