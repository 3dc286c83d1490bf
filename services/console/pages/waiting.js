// The pods that wait, those of them that reserve, and those that were made to give way.

import { get } from "./api.js";
import { badge, byId, el, field, name, podLink, rowHeading, show } from "./dom.js";
import { age, dayAndSecond, number, quantity, resources, sum } from "./format.js";
import { section } from "./section.js";

const maxNamedNodes = 3;

/** @type {Record<string, string>} */
const tones = {
  Unschedulable: "busy", WaitingForNode: "busy", WaitingForPreemption: "busy", WaitingForVolume: "busy", WaitingForDevice: "busy",
  QuotaExceeded: "warn", PoolAtMaximum: "warn", BudgetExhausted: "warn", QueueHeld: "warn", Preempted: "warn",
  NoMatchingPool: "bad", Blocked: "bad", Placed: "good",
};

/** @param {string} reason */
export const reasonBadge = (reason) => badge(reason, tones[reason] ?? "plain");

/** @param {{user?: string, queue?: string}} account */
export const accountCell = ({ user, queue }) => el("td.account", {}, name(user), el("small", {}, name(queue || "no queue")));

/** @param {Pod} pod */
export const pathOf = (pod) => `${pod.namespace}/${pod.name}`;

/** @param {Limit} limit */
export function describeLimit({ queue, user, group }) {
  if (user) return `user ${user} in ${queue}`;
  return group ? `group ${group} in ${queue}` : queue;
}

/**
 * @param {Waiting} waiting
 * @param {number} [more] the other members of its gang that the row stands for
 */
function row({ ask, charges, reason, why, promoted, created, since }, more) {
  return el("tr", { "data-key": ask.pod.uid },
    rowHeading(podLink(pathOf(ask.pod)), ask.gang && el("small", {}, more ? `and ${number(more)} more of gang ` : "of gang ", name(ask.gang))),
    accountCell(ask),
    el("td.loose", {}, resources(charges ?? ask.requests)),
    el("td.prose", {}, reasonBadge(reason), " ", promoted && badge("Promoted", "accent"), " ", el("span.why", {}, why)),
    el("td.number", {}, age(created ?? since)));
}

/**
 * @param {Asks} asks
 * @param {Status} status
 */
function showFilters({ items, reasons }, status) {
  const [search, chosen] = [field("search").value.trim(), field("reason").value];
  const named = /^[a-z0-9-]+\/[a-z0-9.-]+$/.test(search) || /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(search);
  const placeholders = sum(Object.values(status.placeholders ?? {}));
  if (!search) show(byId("past"), placeholders > 0 && `Not counted: ${number(placeholders)} pending ${placeholders === 1 ? "placeholder" : "placeholders"} of warm seats.`);
  else if (items.some(({ ask }) => pathOf(ask.pod) === search)) show(byId("past"));
  else show(byId("past"), named ? podLink(search, `What became of ${search}?`) : "For a pod that no longer waits, search for its namespace/name or its UID.");
  show(byId("reason"), el("option", { value: "" }, "All reasons"), ...[...new Set([...Object.keys(reasons), chosen])].filter(Boolean).sort()
    .map((reason) => el("option", { value: reason, "data-key": reason }, `${reason} (${number(reasons[reason] ?? 0)})`)));
  field("reason").value = chosen;
}

export const waiting = section({
  id: "waiting",
  sizes: { now: 15 },
  read(page) {
    const q = field("search").value.trim();
    // A search lists a gang's members one by one.
    return get("/asks", { ...page, q, reason: field("reason").value, fold: q ? "" : "gangs" });
  },
  rows(/** @type {Asks} */ asks, status) {
    showFilters(asks, status);
    return asks.items.map((item) => row(item, asks.folded?.[item.ask.pod.uid]));
  },
  empty: "No pod is waiting.",
});

/** @param {Reserver} reserver */
function kept({ quota = [], room = [] }) {
  return [
    ...quota.map(({ resource, amount, limit }) => `${quantity(resource, amount)} of the quota of ${describeLimit(limit)}`),
    ...room.slice(0, maxNamedNodes).map(({ requests, node }) => `${resources(requests)} on node ${node}`),
    ...(room.length > maxNamedNodes ? ["room on other nodes"] : []),
  ].map((part) => el("div", {}, part));
}

export const reservations = section({
  id: "reservations",
  sizes: { now: 5 },
  read: (page) => get("/reservations", page),
  rows: (/** @type {List<Reserver>} */ { items }) => items.map((reserver) =>
    el("tr", { "data-key": reserver.pod.uid },
      rowHeading(podLink(pathOf(reserver.pod)), reserver.gang && el("small", {}, "for gang ", name(reserver.gang))),
      accountCell(reserver),
      el("td.prose", {}, ...kept(reserver), reserver.early && el("small", {}, "while the rest of its nodes come")),
      el("td.number", {}, age(reserver.since)))),
});

/** @type {Record<string, string>} */
const causes = { Priority: "Higher priority", Guarantee: "Guarantee", BrokenGang: "Broken gang" };

export const preemptions = section({
  id: "preemptions",
  sizes: { now: 5 },
  read: (page) => get("/preemptions", page),
  rows: (/** @type {List<Preemption>} */ { items }) => items.map((victim) =>
    el("tr", { "data-key": `${victim.pod.uid} ${victim.time}` },
      rowHeading(podLink(victim.pod.uid, pathOf(victim.pod))),
      accountCell(victim),
      el("td.loose", {}, resources(victim.requests)),
      el("td.prose", {}, badge(causes[victim.cause] ?? victim.cause, "plain"), ...(victim.by ? [" for ", podLink(victim.by.uid, pathOf(victim.by))] : [])),
      el("td.number", { title: dayAndSecond(victim.time) }, `${age(victim.time)} ago`))),
});
