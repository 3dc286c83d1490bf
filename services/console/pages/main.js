// Keeps the page current, and keeps the last true view when it cannot.

import { currentView, readAddress, writeAddress } from "./address.js";
import { get, hasToken, isPartial, NoView, Refusal, setToken, stored } from "./api.js";
import { budgets } from "./budgets.js";
import { buffers, calendars, pools, week } from "./capacity.js";
import { redraw } from "./charts.js";
import { freeze, showState } from "./connection.js";
import { byId, field, show } from "./dom.js";
import { closeExplanation, openExplanation, readExplanation, watchExplanation } from "./explanation.js";
import { setServerTime } from "./format.js";
import { gangs } from "./gangs.js";
import { claims, gpuTotals, idleGpus } from "./gpus.js";
import { culls, servers } from "./notebooks.js";
import { problems, totals, usage } from "./overview.js";
import { queueObjects, queues } from "./queues.js";
import { forgetReport, openReport, watchReport } from "./report.js";
import { preemptions, reservations, waiting } from "./waiting.js";

const refreshMs = 2000;
const typingPauseMs = 200;
/** A server that has not given its status by then no longer passes for live. */
const patienceMs = 3000;

const parts = [
  problems, totals, usage, buffers, pools, waiting, reservations, gangs, queues, preemptions, budgets, queueObjects, week, calendars,
  gpuTotals, idleGpus, claims, servers, culls,
];

let timer = 0;
let typing = 0;
let paused = false;
let reading = false;
let readAgain = false;
let answered = true;
/** @type {Map<import("./section.js").Part, string>} When what each part shows was last known to be current. */
const asOf = new Map();

/** Returns the parts of the current view. */
function showView() {
  const view = currentView();
  byId("board").dataset.view = view;
  byId("board").hidden = byId("pause").hidden = view === "report";
  byId("ledger").hidden = view !== "report";
  byId("skip").hidden = view !== "now";
  return view === "report" ? [] : parts.filter((part) => part.place());
}

/** The time of the oldest thing in view. */
function shownAsOf() {
  const times = parts.filter((part) => part.place()).flatMap((part) => asOf.get(part) ?? []);
  return times.sort((a, b) => Date.parse(a) - Date.parse(b)).at(0);
}

/** @returns {Promise<Status>} */
async function readStatus() {
  const slow = setTimeout(() => answered && showState("Waiting", "warn", "Tidemark is slow to answer.", shownAsOf()), patienceMs);
  try {
    const status = await get("/status");
    setServerTime(status.now);
    return status;
  } finally {
    clearTimeout(slow);
  }
}

/** A part that fails keeps what it had, and stops no other. If the server goes or starts afresh meanwhile, all keep what they had. */
async function readAll() {
  const status = await readStatus();
  answered = true;
  byId("login").hidden = true;
  show(byId("version"), status.version);
  const shown = showView();
  if (currentView() === "report") {
    // It is read on demand, and says itself how far it reaches.
    freeze(false);
    openReport();
    showState("Connected", "good");
    return;
  }
  if (isPartial(status.view)) {
    // A refused configuration may be the very cause.
    if (status.problems.length > 0) (await problems.read(status))();
    throw new NoView(status.view);
  }
  const outcomes = await Promise.allSettled(shown.map((part) => part.read(status)));
  const failures = outcomes.flatMap((outcome, at) => (outcome.status === "rejected" ? [{ part: shown[at], error: outcome.reason }] : []));
  const fatal = failures.find(({ error }) => !(error instanceof Refusal) || error instanceof NoView || error.status === 401);
  if (fatal) throw fatal.error;
  if (failures.some(({ error }) => error.status === 0)) await readStatus();
  freeze(false);
  outcomes.forEach((outcome, at) => {
    if (outcome.status === "rejected") return;
    outcome.value();
    asOf.set(shown[at], status.view.asOf ?? status.now);
  });
  if (status.view.stale) showState("Stale", "warn", staleNotice(status.view.reason), shownAsOf());
  else if (failures.length > 0) showState("Incomplete", "warn", failures.map(({ part, error }) => `Cannot read ${part.title}: ${error.message}.`).join(" "));
  else if (paused) showState("Paused", "plain");
  else showState("Live", "good");
}

/** @param {string | undefined} reason */
const staleNotice = (reason) => `Tidemark has no current view of the cluster: ${reason}.`;

function askForToken() {
  closeExplanation();
  showState("Locked", "plain");
  show(byId("refusal"), hasToken() && "The server refused that token.");
  setToken("");
  byId("board").hidden = byId("ledger").hidden = true;
  forgetReport();
  byId("login").hidden = false;
  field("token").focus();
}

/** Reads now, or right after the reading under way, and then at intervals. */
async function refresh() {
  readAgain = reading;
  if (reading) return;
  reading = true;
  clearTimeout(timer);
  let locked = false;
  const explained = readExplanation();
  try {
    await readAll();
    openExplanation();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    locked = error.status === 401;
    answered = false;
    freeze(!locked);
    if (locked) askForToken();
    else if (error instanceof NoView) showState("Stale", "warn", staleNotice(error.message), shownAsOf());
    else showState("Disconnected", "bad", `Disconnected: ${error.message}.${paused ? "" : " Trying again."}`, shownAsOf());
  } finally {
    await Promise.allSettled([explained]);
    reading = false;
    if (readAgain) timer = setTimeout(refresh);
    else if (!paused && !locked && !document.hidden) timer = setTimeout(refresh, refreshMs);
  }
}

/** @param {string} theme light, dark, or empty for the system's */
function useTheme(theme) {
  document.documentElement.dataset.theme = field("theme").value = theme;
  redraw();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(field("token").value.trim());
  field("token").value = "";
  refresh();
});
byId("pause").addEventListener("click", () => {
  paused = !paused;
  show(byId("pause"), paused ? "Resume" : "Pause");
  refresh();
});
byId("skip").addEventListener("click", (event) => {
  // Following the link would wipe the choices from the address.
  event.preventDefault();
  byId("waiting").focus();
});
byId("board").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    writeAddress();
    refresh();
  }, typingPauseMs);
});
byId("board").addEventListener("turn", refresh);
byId("queue-list").addEventListener("click", ({ target }) => {
  // Its links search the waiting pods, which may be off the screen or in another view.
  if (!(target instanceof HTMLAnchorElement)) return;
  if (target.hash === location.hash) byId("waiting").focus();
  else addEventListener("hashchange", () => byId("waiting").focus(), { once: true });
});
byId("theme").addEventListener("change", () => useTheme(stored("localStorage", "tidemark.theme", field("theme").value)));
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused) refresh();
});
addEventListener("hashchange", () => {
  readAddress();
  if (byId("login").hidden) showView();
  redraw();
  refresh();
});
readAddress();
watchExplanation();
watchReport();
useTheme(stored("localStorage", "tidemark.theme"));
refresh();
