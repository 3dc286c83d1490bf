// What stands at the top of the page: the problems, the totals and the charts.

import { get } from "./api.js";
import { showTrend } from "./charts.js";
import { badge, el, field, showTiles } from "./dom.js";
import { number, serverNow, sum } from "./format.js";
import { pageFrom, panel, section } from "./section.js";
import { trendOf } from "./trend.js";

/** Samples come no more often than this. */
const usageRefreshMs = 5000;

/** @type {{since: string, at: number, trend: import("./trend.js").Trend} | undefined} */
let last;

async function readTrend() {
  const since = field("range").value;
  if (last?.since === since && performance.now() - last.at < usageRefreshMs) return last.trend;
  const trend = trendOf(await get("/usage", { since }), serverNow() / 1000);
  last = { since, at: performance.now(), trend };
  return trend;
}

export const usage = panel("usage", "the charts", "now", async () => {
  const trend = await readTrend();
  return () => showTrend(trend);
});

export const totals = panel("totals", "the totals", "now", async (status) => {
  /** @type {[import("./trend.js").Trend, List<WarmBuffer>]} */
  const [trend, { items: buffers }] = await Promise.all([readTrend(), get("/buffers")]);
  const recorded = typeof trend.users.at(-1) === "number";
  return () => showTiles("totals", [
    ["Active users", number(status.activeUsers)],
    ["Cores", recorded ? number(sum(trend.layers.map((layer) => layer.values.at(-1) ?? 0))) : "–"],
    ["Running pods", number(status.running)],
    ["Waiting pods", number(sum(Object.values(status.asks)))],
    ["Asking for a node", number(status.asks.Unschedulable ?? 0)],
    ["Warm seats", buffers.length > 0 ? `${number(sum(buffers.map((b) => b.warm)))} of ${number(sum(buffers.map((b) => b.wanted)))}` : "–"],
  ]);
});

export const problems = section({
  id: "problems",
  sizes: { now: 3, queues: 3, capacity: 3, gpus: 3, notebooks: 3 },
  read: (page, status) => pageFrom(status.problems, page),
  rows: (/** @type {List<Problem>} */ { items }) => items.map((problem) =>
    el("tr", {},
      el("td.tight", {}, problem.failing ? badge("Failing", "bad") : badge("Warning", "warn")),
      el("td.prose", {}, problem.message, problem.fix && el("small", {}, `To put it right: ${problem.fix}`)),
      el("td.tight.muted", {}, problem.code))),
});
