// The pools, the warm seats, and the timetables and calendars that ask for them.

import { get } from "./api.js";
import { badge, el, gauge, name, rowHeading } from "./dom.js";
import { age, dayAndTime, due, duration, number, resources, serverNow, timeNear } from "./format.js";
import { pageFrom, section } from "./section.js";

/** @type {Record<string, string>} In the order of their need of attention. */
const poolTones = { Stuck: "bad", BackedOff: "bad", Growing: "busy", AtMaximum: "warn", Steady: "good" };

/** @param {Pool} pool */
const urgency = (pool) => Object.keys(poolTones).indexOf(pool.condition);

export const pools = section({
  id: "pools",
  sizes: { now: 5, capacity: 25 },
  read: async (page) => pageFrom(/** @type {List<Pool>} */ (await get("/pools")).items.toSorted((a, b) => urgency(a) - urgency(b) || b.size - a.size), page),
  rows: (/** @type {List<Pool>} */ { items }) => items.map((pool) => {
    const notes = [pool.message, pool.joining > 0 && `${pool.joining} joining`, pool.nextNodeDue && `node ${due(pool.nextNodeDue)}`].filter(Boolean);
    const nodes = number(pool.size) + (pool.max === undefined ? "" : ` of ${number(pool.max)}`);
    return el("tr", { "data-key": pool.pool },
      rowHeading(name(pool.pool)),
      el("td", {}, badge(pool.condition, poolTones[pool.condition] ?? "plain"), notes.length > 0 && el("small", {}, notes.join(", "))),
      el("td", {}, gauge(pool.size, pool.max, pool.size >= (pool.max ?? Infinity) ? "warn" : "accent", nodes)),
      el("td.number", {}, number(pool.cores)),
      el("td.number.detail", {}, number(pool.marked)),
      el("td.number.detail", {}, pool.bootMedianSeconds ? duration(pool.bootMedianSeconds) : "–"));
  }),
  empty: "No pool is declared in tidemark.yaml, and none was discovered.",
});

/** @returns {Promise<WarmBuffer[]>} */
const readBuffers = async () => (await get("/buffers")).items;

/** @param {WarmBuffer} buffer */
const shortfall = (buffer) => (buffer.problem ? Number.MAX_SAFE_INTEGER : buffer.wanted - buffer.warm);

export const buffers = section({
  id: "buffers",
  sizes: { now: 3, capacity: 25 },
  read: async (page) => pageFrom((await readBuffers()).toSorted((a, b) => shortfall(b) - shortfall(a) || b.wanted - a.wanted), page),
  rows: (/** @type {List<WarmBuffer>} */ { items }) => items.map((buffer) =>
    el("tr", { "data-key": buffer.name },
      rowHeading(name(buffer.name), el("small", {}, resources(buffer.seat))),
      el("td.detail", {}, name(buffer.pool)),
      el("td.prose", {}, buffer.why,
        buffer.problem && el("small.problem", {}, buffer.problem),
        buffer.next && el("small", {}, `Next: ${number(buffer.next.seats)} on ${dayAndTime(buffer.next.start)}`)),
      el("td", {}, gauge(buffer.warm, buffer.wanted, buffer.warm < buffer.wanted ? "busy" : "good", `${number(buffer.warm)} of ${number(buffer.wanted)}`),
        buffer.marked > 0 && el("small.tight", {}, buffer.due ? `the rest ${due(buffer.due)}` : `${number(buffer.marked)} asking for a node`)))),
  empty: "Nothing is kept warm. Add a buffer to tidemark.yaml, or run tidemark warm.",
});

/**
 * Only an open window knows how many of its seats are taken, and a warm request has no other.
 * @param {WarmBuffer} buffer
 */
function windowsOf({ name: buffer, open = [], week }) {
  /** @param {SeatWindow} window */
  const identity = ({ start, end, event }) => `${Date.parse(start)} ${Date.parse(end)} ${event}`;
  const opened = new Set(open.map(identity));
  return [...open, ...week.filter((window) => !opened.has(identity(window)))].map((window) => ({ ...window, buffer }));
}

/** @param {SeatWindow} window */
function phase({ warmFrom, start }) {
  if (Date.parse(start) <= serverNow()) return badge("Open", "good");
  return Date.parse(warmFrom) <= serverNow() ? badge("Warming", "busy") : el("span.muted", {}, `from ${timeNear(warmFrom, start)}`);
}

export const week = section({
  id: "week",
  sizes: { capacity: 15 },
  read: async (page) => pageFrom((await readBuffers()).flatMap(windowsOf).sort((a, b) => Date.parse(a.start) - Date.parse(b.start)), page),
  rows: (/** @type {List<SeatWindow & {buffer: string}>} */ { items }) => items.map((window) =>
    el("tr", {},
      rowHeading(`${dayAndTime(window.start)} to ${timeNear(window.end, window.start)}`),
      el("td", {}, name(window.buffer)),
      el("td", {}, name(window.event)),
      el("td.tight", {}, `${number(window.seats)}, ${window.refilled ? "refilled" : "counting down"}`, Boolean(window.taken) && el("small", {}, `${window.taken} taken`)),
      el("td.tight", {}, phase(window)))),
  empty: "No buffer has a window in the next seven days. A schedule in tidemark.yaml warms seats before a class begins.",
});

/** @param {Calendar} calendar */
function health({ read, failure, failingSince }) {
  if (!failure) return [read ? badge("Read", "good") : badge("Not read yet", "plain")];
  const outcome = read ? "Its last good copy stays in force." : "There is no copy, so it has no events.";
  return [badge("Failing", read ? "warn" : "bad"), failingSince && ` for ${age(failingSince)}`, el("small", {}, `${failure}. ${outcome}`)];
}

export const calendars = section({
  id: "calendars",
  sizes: { capacity: 15 },
  read: async (page) => pageFrom(/** @type {List<Calendar>} */ (await get("/calendars")).items, page),
  rows: (/** @type {List<Calendar>} */ { items }) => items.map((calendar) =>
    el("tr", { "data-key": calendar.name },
      rowHeading(name(calendar.name)),
      el("td", {}, name(calendar.buffers.join(", "))),
      el("td.tight", {}, calendar.refreshSeconds ? `a feed, read every ${duration(calendar.refreshSeconds)}` : "the ConfigMap"),
      el("td.prose", {}, ...health(calendar)))),
});
