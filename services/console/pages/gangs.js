// The gangs, each in one row however many members it has.

import { get } from "./api.js";
import { badge, el, gauge, name, podLink, rowHeading } from "./dom.js";
import { age, dayAndTime, number, resources } from "./format.js";
import { section } from "./section.js";
import { accountCell, pathOf } from "./waiting.js";

/** @type {Record<string, string>} */
const tones = { Running: "good", Starting: "busy", Waiting: "busy", Incomplete: "warn", Blocked: "bad", Broken: "bad", Stopping: "bad" };

/** @param {Gang} gang */
function members(gang) {
  const counts = Object.entries({ waiting: gang.waiting, gated: gang.gated, succeeded: gang.succeeded }).filter(([, count]) => count > 0);
  return [
    gauge(gang.running, gang.size, gang.phase === "Running" ? "good" : "busy", `${number(gang.running)} of ${gang.size ? number(gang.size) : "?"}`),
    counts.length > 0 && el("small.tight", {}, counts.map(([what, count]) => `${number(count)} ${what}`).join(", ")),
  ];
}

/** @param {Gang} gang */
function row(gang) {
  const title = `${gang.namespace}/${gang.name}`;
  return el("tr", { "data-key": `${gang.form}/${title}` },
    rowHeading(gang.pod ? podLink(pathOf(gang.pod), title) : name(title), gang.domain && el("small", {}, name(gang.domain))),
    accountCell(gang),
    el("td", {}, ...members(gang)),
    el("td.loose", {}, resources(gang.needs), gang.lacks && el("small", {}, `lacks ${resources(gang.lacks)}`), gang.kept && el("small", {}, `keeps ${resources(gang.kept)}`)),
    el("td.prose", {}, badge(gang.phase, tones[gang.phase] ?? "plain"), " ", el("span.why", {}, gang.why ?? gang.message),
      gang.stopsAt && el("small.problem", {}, `stops ${dayAndTime(gang.stopsAt)}`)),
    el("td.number", {}, age(gang.since)));
}

export const gangs = section({
  id: "gangs",
  sizes: { now: 10 },
  read: (page) => get("/gangs", page),
  rows: (/** @type {List<Gang>} */ { items }) => items.map(row),
});
