// The budgets in force, each with those who have used most of it.

import { get } from "./api.js";
import { badge, byId, el, gauge, name, show } from "./dom.js";
import { number, quantity } from "./format.js";
import { pageFrom, section } from "./section.js";

const maxUsers = 5;

/** @type {Record<string, [string, string]>} */
const states = { Open: ["Open", "good"], NearlySpent: ["Nearly spent", "warn"], Spent: ["Spent", "bad"], Unknown: ["Unknown", "plain"] };

/**
 * @param {string} resource
 * @param {number} amount
 * @param {number} [limit]
 */
function hours(resource, amount, limit) {
  // A quantity of CPU is in millicores.
  const scale = resource === "cpu" ? 1000 : 1;
  return `${quantity(resource, amount * scale, limit === undefined ? limit : limit * scale)} hours`;
}

/** @param {Budget} budget @param {string} timeZone */
function period(budget, timeZone) {
  // The end is the first moment of the next day.
  const day = new Date(Date.parse(budget.end) - (budget.renews ? 0 : 1)).toLocaleDateString("en-GB", { weekday: "short", day: "numeric", month: "short", year: "numeric", timeZone });
  return budget.renews ? `renews ${day}` : `through ${day}`;
}

/** @param {Budget} budget @param {string} timeZone */
function rows(budget, timeZone) {
  const { resource, users = 0 } = budget;
  const everyone = budget.per === "user" ? "each user" : "the whole queue";
  return budget.use.map((use, at) => {
    const [state, tone] = states[use.state] ?? [use.state, "plain"];
    const used = use.usedHours === undefined ? `? of ${hours(resource, budget.hours)}` : hours(resource, use.usedHours, budget.hours);
    return el("tr", { "data-key": JSON.stringify([budget.name, resource, use.user]) },
      el("th", { scope: "row" }, name(budget.name), at === 0 && users > budget.use.length && el("small.tight", {}, `${number(users)} users, ${number(budget.spentUsers ?? 0)} spent`)),
      el("td", {}, name(budget.queue)),
      el("td", {}, use.user === undefined ? el("span.muted.tight", {}, everyone) : name(use.user)),
      el("td.wide", {}, gauge(use.usedHours ?? 0, budget.hours, tone, used, use.lastKnown && el("span.muted", {}, "last known"))),
      el("td.number", {}, use.leftHours === undefined ? "?" : hours(resource, use.leftHours)),
      el("td", {}, badge(state, tone)),
      el("td.tight", {}, period(budget, timeZone)));
  });
}

export const budgets = section({
  id: "budgets",
  sizes: { queues: 10 },
  async read(page) {
    /** @type {Budgets} */
    const all = await get("/budgets", { limit: maxUsers });
    return { ...all, ...pageFrom(all.items, page) };
  },
  rows(/** @type {Budgets} */ { items, notes, timezone }) {
    show(byId("budgets-note"), notes.join(" "));
    return items.flatMap((budget) => rows(budget, timezone));
  },
});
