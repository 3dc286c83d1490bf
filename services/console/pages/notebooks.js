// The notebook servers that the idle-culler watches, and those that it has stopped.

import { get } from "./api.js";
import { badge, el, field, name, rowHeading } from "./dom.js";
import { age, dayAndSecond, dayAndTime, duration, number, resources, serverNow } from "./format.js";
import { section } from "./section.js";

/** @type {Record<string, string>} */
const tones = { active: "good", busy: "busy", idle: "warn", stopping: "bad" };

/** @type {Record<string, string>} */
const causes = { BusyTooLong: "Busy too long", MaxAge: "Maximum age" };

/** @param {string | undefined} user @param {string | undefined} server */
const heading = (user, server) => rowHeading(name([user, server].filter(Boolean).join(" / ")));

/** @param {Notebook} server */
function stop({ stops, dryRun, warned, extensions, extendedUntil }) {
  const left = (Date.parse(stops ?? "") - serverNow()) / 1000;
  const extended = extensions && `kept running by its user ${extensions === 1 ? "once" : `${number(extensions)} times`}`;
  return [
    stops ? el("span", { title: dayAndSecond(stops) }, left > 0 ? `in ${duration(left)} ` : "now ") : "–",
    stops && dryRun && badge("Dry run", "plain"), " ", warned && badge("Notice given", "warn"),
    Boolean(extended) && el("small", {}, `${extended}${extendedUntil ? `, until ${dayAndTime(extendedUntil)}` : ""}`),
  ];
}

export const servers = section({
  id: "servers",
  sizes: { notebooks: 25 },
  read: (page) => get("/servers", { ...page, q: field("server").value.trim(), order: "stops" }),
  rows: (/** @type {List<Notebook>} */ { items }) => items.map((server) =>
    el("tr", { "data-key": JSON.stringify([server.source, server.user, server.name, server.podUid]) },
      heading(server.user, server.name),
      el("td.prose", {}, badge(server.status, tones[server.status] ?? "plain"), " ", el("span.why", {}, server.why)),
      el("td.number", {}, server.started ? age(server.started) : "–"),
      el("td.number", {}, server.idleSince ? age(server.idleSince) : "–"),
      el("td.tight", {}, ...stop(server)))),
  empty: ({ problems }) => (problems.some(({ code }) => code === "culler-cannot-see")
    ? "The idle-culler has not listed every hub's servers, so there may be some."
    : "The idle-culler watches no server. It looks where culling in tidemark.yaml tells it to."),
});

export const culls = section({
  id: "culls",
  sizes: { notebooks: 10 },
  read: (page) => get("/culls", page),
  rows: (/** @type {List<Cull>} */ { items }) => items.map((cull) =>
    el("tr", {},
      heading(cull.user, cull.server),
      el("td.prose", {}, badge(causes[cull.cause] ?? cull.cause, "plain"), " ", el("span.why", {}, cull.message)),
      el("td.loose", {}, resources(cull.freed)),
      el("td.number", { title: dayAndSecond(cull.time) }, `${age(cull.time)} ago`))),
  empty: "No notebook server was stopped lately.",
});
