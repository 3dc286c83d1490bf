// Keeps the page current, and says when it is not.

import { get, hasToken, Refusal, setToken, stored } from "./api.js";
import { readBudgets } from "./budgets.js";
import { redraw, showTrend } from "./charts.js";
import { badge, byId, el, field, show } from "./dom.js";
import { dayAndTime } from "./format.js";
import { maxGangs, showGangs } from "./gangs.js";
import { forgetReport, isReportOpen, openReport, watchReport } from "./report.js";
import { showBuffers, showCulls, showPools, showQueues, showTotals } from "./sections.js";
import { trendOf } from "./trend.js";
import { readExplanation, readWaiting, watchWaiting } from "./waiting.js";

const refreshMs = 2000;
/** Samples come no more often than this. */
const usageRefreshMs = 5000;

let timer = 0;
let paused = false;
let reading = false;
let readAgain = false;
/** When the data on the page was last known to be current. */
let asOf = "";
let usageReadAt = -Infinity;
/** @type {import("./trend.js").Trend | undefined} */
let trend;

/**
 * @param {string} state
 * @param {string} tone
 * @param {string} [notice]
 */
function showState(state, tone, notice) {
  show(byId("connection"), badge(state, tone));
  show(byId("notice"), notice && el(`p.${tone}`, {}, notice));
  byId("board").classList.toggle("outdated", state === "Stale" || state === "Disconnected");
  document.title = state === "Live" || state === "Connected" ? "Tidemark" : `${state} · Tidemark`;
}

const shownSince = () => (asOf ? ` What you see is from ${dayAndTime(asOf)}.` : "");

async function readUsage() {
  if (performance.now() - usageReadAt < usageRefreshMs) return;
  const since = field("range").value;
  const usage = await get("/usage", { since });
  if (since !== field("range").value) return;
  usageReadAt = performance.now();
  trend = trendOf(usage, Date.now() / 1000);
  showTrend(trend);
}

function showView() {
  const report = isReportOpen();
  byId("board").hidden = byId("pause").hidden = byId("skip").hidden = report;
  byId("ledger").hidden = !report;
  byId("to-board").ariaCurrent = report ? null : "page";
  byId("to-report").ariaCurrent = report ? "page" : null;
}

/** Reads every section. One that fails keeps what it had, and stops no other. */
async function readAll() {
  /** @type {Status} */
  const status = await get("/status");
  byId("login").hidden = true;
  show(byId("version"), status.version);
  showView();
  if (isReportOpen()) {
    // It is read on demand, and says itself how far it reaches.
    openReport();
    showState("Connected", "good");
    return;
  }
  /** @type {WarmBuffer[] | undefined} */
  let buffers;
  const sections = {
    "the charts": readUsage(),
    pools: get("/pools").then(showPools),
    "warm seats": get("/buffers").then((list) => {
      buffers = list.items;
      showBuffers(list);
    }),
    "waiting pods": readWaiting(),
    gangs: get("/gangs", { limit: String(maxGangs) }).then(showGangs),
    budgets: readBudgets(),
    queues: get("/queues").then(showQueues),
    culls: get("/culls", { limit: "10" }).then(showCulls),
  };
  const outcomes = await Promise.all(Object.entries(sections).map(([title, read]) => read.then(() => "", (error) => `Cannot read ${title}: ${error.message}.`)));
  const problems = outcomes.filter(Boolean).join(" ");
  showTotals(status, trend, buffers);
  asOf = status.view.asOf ?? "";
  if (status.view.stale) showState("Stale", "warn", `Tidemark has no current view of the cluster: ${status.view.reason}.${shownSince()}`);
  else if (problems) showState("Incomplete", "warn", problems);
  else if (paused) showState("Paused", "plain");
  else showState("Live", "good");
}

function askForToken() {
  /** @type {HTMLDialogElement} */ (byId("explanation")).close();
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
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    locked = error.status === 401;
    if (locked) askForToken();
    else showState("Disconnected", "bad", `Disconnected: ${error.message}.${shownSince()}${paused ? "" : " Trying again."}`);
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
byId("range").addEventListener("change", () => {
  usageReadAt = -Infinity;
  refresh();
});
byId("theme").addEventListener("change", () => useTheme(stored("localStorage", "tidemark.theme", field("theme").value)));
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !paused) refresh();
});
addEventListener("hashchange", () => {
  if (byId("login").hidden) showView();
  refresh();
});
watchWaiting(refresh);
watchReport();
useTheme(stored("localStorage", "tidemark.theme"));
refresh();
