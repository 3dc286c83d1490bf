// The queues: what each uses of its limits, and who holds that.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { badge, el, field, gauge, name, rowHeading } from "./dom.js";
import { inOrder, isModel, number, quantity, resources } from "./format.js";
import { section } from "./section.js";

const maxHolders = 3;

/**
 * Shows a gauge for each limit, and then what is used without one.
 * @param {Standing} standing
 */
export function quota({ max = {}, used = {}, granted = {}, maxApplications, applications = 0, running }) {
  const names = Object.keys({ ...max, ...used });
  const gauges = inOrder(max).map(([resource, most]) => {
    const [taken, promised] = [used[resource] ?? 0, granted[resource] ?? 0];
    const row = gauge(taken, most, taken + promised >= most ? "warn" : "accent", quantity(resource, taken, most, names));
    if (promised > 0) row.append(el("span.muted", {}, `+${quantity(resource, promised, undefined, names)} granted`));
    return row;
  });
  if (maxApplications) {
    gauges.push(gauge(applications, maxApplications, applications >= maxApplications ? "warn" : "accent", quantity("applications", applications, maxApplications)));
  }
  if (gauges.length === 0) return [running > 0 && `${resources(used)} `, el("span.muted.tight", {}, "(no maximum)")];
  const unlimited = resources(Object.fromEntries(Object.entries(used).filter(([resource]) => max[resource] === undefined)), "", names);
  return [...gauges, unlimited && el("small", {}, `and ${unlimited}`)];
}

/** @param {Queue} queue */
function guarantee({ guaranteed = {}, used = {} }) {
  const over = Object.entries(guaranteed).map(([resource, owed]) => /** @type {const} */ ([resource, (used[resource] ?? 0) - owed]));
  const borrowed = resources(Object.fromEntries(over.filter(([resource]) => !isModel(resource))), "") || resources(Object.fromEntries(over), "");
  return [resources(guaranteed), borrowed && el("small", {}, `borrows ${borrowed}`)];
}

/** @param {Queue} queue */
function holders({ holders = [], users }) {
  const named = holders.slice(0, maxHolders);
  if (named.length === 0) return ["–"];
  return [...named.flatMap((holder, at) => [at > 0 && ", ", name(holder.user)]), users > named.length && el("span.muted.tight", {}, ` and ${number(users - named.length)} more`)];
}

/**
 * @param {Queue} queue
 * @param {boolean} nested whether its parent is in a row above it
 */
function row(queue, nested) {
  const path = queue.name.split(".");
  const heading = rowHeading(
    name(nested ? path.at(-1) : queue.name), " ",
    queue.full && badge("Full", "warn"), " ",
    queue.heldBy && badge("Held", "bad"),
    queue.heldBy && el("small", {}, queue.heldBy === queue.name ? queue.hold : `with ${queue.heldBy}`),
    queue.object && el("small", {}, "from the object ", name(queue.object)));
  if (nested) heading.prepend(...path.slice(1).map(() => el("span.indent")));
  return el("tr", { "data-key": queue.name }, heading,
    el("td.wide", {}, ...quota(queue)),
    el("td.loose", {}, ...guarantee(queue)),
    el("td.loose", {}, ...holders(queue)),
    el("td.number", {}, number(queue.running)),
    el("td.number", {}, queue.waiting > 0 ? el("a", { href: addressOf("now", { search: queue.name, reason: "" }) }, number(queue.waiting)) : "0"));
}

export const queues = section({
  id: "queue-list",
  sizes: { now: 8, queues: 25 },
  read: (page) => get("/queues", { ...page, q: field("queue").value.trim(), order: field("order").value === "tree" ? "" : "fullest" }),
  rows(/** @type {List<Queue>} */ { items }) {
    const above = new Set();
    return items.map((queue) => {
      const nested = field("order").value === "tree" && above.has(queue.parent);
      // Indents mean something only under an unbroken line from the root.
      if (nested || !queue.parent) above.add(queue.name);
      return row(queue, nested);
    });
  },
  empty: "There is no queue yet. Without a queues.yaml, each namespace becomes one with its first pod.",
});

/** @type {Record<string, string>} */
const objectTones = { Accepted: "good", Deleted: "warn" };

export const queueObjects = section({
  id: "queue-objects",
  sizes: { queues: 10 },
  read: (page) => get("/queueobjects", page),
  rows: (/** @type {List<QueueObject>} */ { items }) => items.map((object) =>
    el("tr", { "data-key": object.name },
      rowHeading(name(object.name)),
      el("td", {}, name(object.queue)),
      el("td.prose", {}, badge(object.reason || "Pending", objectTones[object.reason] ?? "bad"), " ", el("span.why", {}, object.message)))),
});
