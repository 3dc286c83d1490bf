// The address keeps the view and the choices made in it, so that a reload or a link shows the same.

import { el } from "./dom.js";

const views = ["now", "queues", "capacity", "gpus", "notebooks", "report"];

/** The fields that the address keeps, each under its id. */
const kept = /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ ([...document.querySelectorAll("#board :is(input, select)")]);
const defaults = new Map(kept.map((control) => [control, control.value]));

const parameters = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

export const currentView = () => views.find((view) => location.hash.split("?")[0] === `#${view}`) ?? "now";

/** The namespace/name or the UID of the pod whose explanation is open. */
export const chosenPod = () => parameters().get("pod") ?? "";

/**
 * @param {string} view
 * @param {Record<string, string>} changes to the present choices
 */
export function addressOf(view, changes = {}) {
  const chosen = Object.fromEntries(kept.filter((control) => control.value !== defaults.get(control)).map((control) => [control.id, control.value]));
  const query = String(new URLSearchParams(Object.entries({ ...chosen, ...changes }).filter(([, value]) => value)));
  return `#${view}${query && `?${query}`}`;
}

function showLinks() {
  for (const link of /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll("#views a"))) {
    const view = link.id.slice("to-".length);
    if (view !== "report") link.href = addressOf(view);
    link.ariaCurrent = view === currentView() ? "page" : null;
  }
}

/** @param {string} pod */
export function writeAddress(pod = chosenPod()) {
  // The report keeps choices of its own there.
  if (currentView() !== "report") history.replaceState(null, "", addressOf(currentView(), { pod }));
  showLinks();
}

export function readAddress() {
  for (const control of currentView() === "report" ? [] : kept) {
    const value = parameters().get(control.id) ?? defaults.get(control) ?? "";
    if (control instanceof HTMLSelectElement && ![...control.options].some((offered) => offered.value === value)) {
      // The reasons on offer are those of the moment. Any other list is fixed.
      if (control.id !== "reason") continue;
      control.append(el("option", { value, "data-key": value }, value));
    }
    control.value = value;
  }
  showLinks();
}
