// Says how current the page is, and stills the controls that could get no answer.

import { badge, byId, el, show } from "./dom.js";
import { age, dayAndSecond } from "./format.js";

let frozen = false;

/**
 * Buttons and fields keep their focus, which `disabled` would drop.
 * @param {boolean} wanted
 */
export function freeze(wanted) {
  if (!wanted && !frozen) return;
  frozen = wanted;
  for (const control of document.querySelectorAll("main :is(button, input, select)")) {
    control.ariaDisabled = wanted ? "true" : null;
    if (control instanceof HTMLInputElement) control.readOnly = wanted;
    if (control instanceof HTMLSelectElement) control.disabled = wanted;
  }
  for (const link of document.querySelectorAll("#board a")) link.ariaDisabled = wanted ? "true" : null;
}

addEventListener("click", (event) => {
  if (!(event.target instanceof Element && event.target.closest(":is(a, button)[aria-disabled=true]"))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

/**
 * @param {string} state
 * @param {string} tone
 * @param {string} [notice]
 * @param {string} [asOf] when what the page shows was last current, if it no longer is
 */
export function showState(state, tone, notice, asOf) {
  // A screen reader would repeat the alert as the age grows.
  const since = asOf ? [` What you see is from ${dayAndSecond(asOf)}`, el("span", { "aria-hidden": "true" }, `, ${age(asOf)} ago`), "."] : [];
  show(byId("connection"), badge(state, tone));
  show(byId("notice"), notice && el(`p.${tone}`, {}, notice, ...since));
  byId("board").classList.toggle("outdated", state === "Stale" || state === "Disconnected");
  document.title = state === "Live" || state === "Connected" ? "Tidemark" : `${state} · Tidemark`;
}
