// The sections that only show: totals, pools, warm seats, queues and culls.

import { badge, bar, byId, el, name, show, showRows } from "./dom.js";
import { age, dayAndTime, due, isModel, number, quantity, resources } from "./format.js";

/** Placement rules can make a queue for every user. */
const maxQueues = 300;

/** @type {Record<string, string>} */
const poolTones = { Steady: "good", Growing: "busy", AtMaximum: "warn", Stuck: "bad", BackedOff: "bad" };

/** @type {Record<string, string>} */
const causes = { BusyTooLong: "Busy too long", MaxAge: "Maximum age" };

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {...import("./dom.js").Child} children */
const rowHeading = (...children) => el("th", { scope: "row" }, ...children);

/** @param {number} value @param {number | undefined} max @param {string} tone @param {string} text */
const gauge = (value, max, tone, text) => el("div.gauge", {}, bar(max === undefined ? 0 : value, max ?? 0, tone), text);

/**
 * @param {Status} status
 * @param {Trend | undefined} trend
 * @param {WarmBuffer[] | undefined} buffers
 * @typedef {import("./trend.js").Trend} Trend
 */
export function showTotals(status, trend, buffers) {
  const recorded = typeof trend?.users.at(-1) === "number";
  const totals = {
    "Active users": number(status.activeUsers),
    Cores: recorded ? number(sum(trend.layers.map((layer) => layer.values.at(-1) ?? 0))) : "–",
    "Running pods": number(status.running),
    "Waiting pods": number(sum(Object.values(status.asks))),
    "Asking for a node": number(status.asks.Unschedulable ?? 0),
    "Warm seats": buffers?.length ? `${number(sum(buffers.map((b) => b.warm)))} of ${number(sum(buffers.map((b) => b.wanted)))}` : "–",
  };
  show(byId("totals"), ...Object.entries(totals).map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))));
}

/** @param {List<Pool>} pools */
export function showPools({ items }) {
  const rows = items.map((pool) => {
    const notes = [pool.message, pool.joining > 0 && `${pool.joining} joining`, pool.nextNodeDue && `node ${due(pool.nextNodeDue)}`];
    const nodes = number(pool.size) + (pool.max === undefined ? "" : ` of ${number(pool.max)}`);
    return el("tr", { "data-key": pool.pool },
      rowHeading(name(pool.pool)),
      el("td", {}, badge(pool.condition, poolTones[pool.condition] ?? "plain"), " ", el("span.muted", {}, notes.filter(Boolean).join(", "))),
      el("td", {}, gauge(pool.size, pool.max, pool.size >= (pool.max ?? Infinity) ? "warn" : "accent", nodes)),
      el("td.number", {}, number(pool.cores)));
  });
  showRows("pools", rows, "No pool is declared in tidemark.yaml, and none was discovered.");
}

/** @param {List<WarmBuffer>} buffers */
export function showBuffers({ items }) {
  const rows = items.map((buffer) =>
    el("tr", { "data-key": buffer.name },
      rowHeading(name(buffer.name), el("small.tight", {}, resources(buffer.seat))),
      el("td", {}, buffer.why,
        buffer.problem && el("small.problem", {}, buffer.problem),
        buffer.next && el("small", {}, `Next: ${number(buffer.next.seats)} at ${dayAndTime(buffer.next.start)}`)),
      el("td", {}, gauge(buffer.warm, buffer.wanted, buffer.warm < buffer.wanted ? "busy" : "good", `${number(buffer.warm)} of ${number(buffer.wanted)}`),
        buffer.due && el("small.tight", {}, `the rest ${due(buffer.due)}`))));
  showRows("buffers", rows, "Nothing is kept warm. Add a buffer to tidemark.yaml, or run tidemark warm.");
}

/**
 * Shows a gauge for each limited resource, or what is used where there is no limit. Use by model shows either way.
 * @param {Queue} queue
 */
function quota(queue) {
  const gauges = Object.entries(queue.max ?? {}).map(([resource, max]) => {
    const used = queue.used?.[resource] ?? 0;
    const granted = queue.granted?.[resource] ?? 0;
    const row = gauge(used, max, used + granted >= max ? "warn" : "accent", quantity(resource, used, max));
    if (granted > 0) row.append(el("span.muted", {}, `+${quantity(resource, granted)} granted`));
    return row;
  });
  if (gauges.length === 0) return [queue.running > 0 && `${resources(queue.used)} `, el("span.muted", {}, "(no maximum)")];
  const models = Object.entries(queue.used ?? {}).filter(([resource]) => isModel(resource) && queue.max?.[resource] === undefined);
  return [...gauges, models.length > 0 && el("small", {}, `Models with no maximum: ${resources(Object.fromEntries(models))}`)];
}

/** @param {List<Queue>} queues */
export function showQueues({ items, total }) {
  const rows = items.slice(0, maxQueues).map((queue) => {
    const path = queue.name.split(".");
    const indents = path.slice(1).map(() => el("span.indent"));
    return el("tr", { "data-key": queue.name },
      el("th.tight", { scope: "row", title: queue.name, "aria-label": queue.name }, ...indents, name(path.at(-1))),
      el("td", {}, ...quota(queue)),
      el("td", {}, resources(queue.guaranteed)),
      el("td.number", {}, number(queue.running)),
      el("td.number", {}, number(queue.waiting)));
  });
  showRows("queues", rows, "There is no queue yet. Without a queues.yaml, each namespace becomes one with its first pod.");
  show(byId("queues-note"), total > rows.length && `The first ${rows.length} of ${number(total)}; tidemark queues lists all`);
}

/** @param {List<Cull>} culls */
export function showCulls({ items }) {
  const rows = items.map((cull) =>
    el("tr", {},
      rowHeading(name([cull.user, cull.server].filter(Boolean).join(" / "))),
      el("td", { title: cull.message }, badge(causes[cull.cause] ?? cull.cause, "plain")),
      el("td", {}, resources(cull.freed)),
      el("td.number", { title: dayAndTime(cull.time) }, `${age(cull.time)} ago`)));
  showRows("culls", rows, "No notebook server was stopped lately.");
}
