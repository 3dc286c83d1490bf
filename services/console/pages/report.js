// The report of usage and cost. The server writes it, with the code that writes the page of tidemark report.

import { getArticle, getFile, Refusal } from "./api.js";
import { byId, el, field, show } from "./dom.js";

const prefix = "#report";
const monthsKept = 25;
const range = "range";
/** Stands for by=queue with depth=1. */
const topQueue = "top";
const groupings = { queue: "Queue", [topQueue]: "Top-level queue", user: "User", group: "Group", namespace: "Namespace", pool: "Pool", model: "GPU model", day: "Day", month: "Month" };
/** The fields whose values the address keeps, with their defaults. */
const defaults = { month: "this", from: "", to: "", timezone: "", by: "queue", then: "", "only-queue": "", "only-user": "" };

/** The address whose report is shown or on its way. */
let shown = "";
let reading = new AbortController();

export function forgetReport() {
  shown = "";
  reading.abort();
  byId("report-body").replaceChildren();
}

/** Shows the report that the address names, unless it does already. */
export function openReport() {
  if (shown === location.hash) return;
  const choices = new URLSearchParams(location.hash.slice(prefix.length));
  for (const [id, otherwise] of Object.entries(defaults)) {
    const [control, value] = [field(id), choices.get(id) ?? otherwise];
    // An address may name a month or a zone that is not on offer. The server judges it.
    if (control instanceof HTMLSelectElement && ![...control.options].some((offered) => offered.value === value)) control.append(option(value, value));
    control.value = value;
  }
  read();
}

function query() {
  const value = (/** @type {string} */ id) => field(id).value.trim();
  const by = [value("by"), value("then")];
  /** @type {Record<string, string>} */
  const period = value("month") === range ? { from: value("from"), to: value("to") } : { month: value("month") };
  return {
    ...period, timezone: value("timezone"), queue: value("only-queue"), user: value("only-user"),
    by: by.map((name) => (name === topQueue ? "queue" : name)).join(","), depth: by.includes(topQueue) && !by.includes("queue") ? "1" : "",
  };
}

/** @param {string} what @param {unknown} error */
function showFailure(what, error) {
  if (!(error instanceof Refusal)) throw error;
  show(byId("report-state"), el("span.problem", {}, `${what}: ${error.message}`));
}

async function read() {
  shown = location.hash;
  reading.abort();
  const { signal } = (reading = new AbortController());
  const body = byId("report-body");
  for (const label of byId("choices").querySelectorAll("label.range")) label.toggleAttribute("hidden", field("month").value !== range);
  body.ariaBusy = "true";
  show(byId("report-state"), !body.hasChildNodes() && "Reading the ledger…");
  try {
    body.replaceChildren(await getArticle("/report", { ...query(), format: "article" }, signal));
    show(byId("report-state"));
  } catch (error) {
    if (signal.aborted) return;
    // The last report is not what the choices now say.
    body.replaceChildren();
    showFailure("There is no report", error);
  }
  body.ariaBusy = "false";
}

function choose() {
  if (field("month").value === range) {
    const now = new Date();
    field("from").value ||= `${monthOf(now)}-01`;
    field("to").value ||= `${monthOf(now)}-${String(now.getDate()).padStart(2, "0")}`;
  }
  const chosen = Object.entries(defaults).filter(([id, otherwise]) => field(id).value !== otherwise).map(([id]) => [id, field(id).value]);
  history.replaceState(null, "", `${prefix}?${new URLSearchParams(chosen)}`);
  read();
}

/** A link could not carry the token, so the file is read first. @param {HTMLButtonElement} button */
async function download(button) {
  button.ariaDisabled = "true";
  try {
    const { content, name } = await getFile("/report", { ...query(), ...Object.fromEntries(new URLSearchParams(button.value)) });
    const href = URL.createObjectURL(content);
    el("a", { href, download: name ?? "tidemark-usage.json" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    show(byId("report-state"));
  } catch (error) {
    showFailure("Nothing was downloaded", error);
  } finally {
    button.ariaDisabled = null;
  }
}

/** @param {string} value @param {string} text */
const option = (value, text) => el("option", { value }, text);

/** @param {Date} date */
const monthOf = (date) => `${date.getFullYear()}-${String(date.getMonth() + 1).padStart(2, "0")}`;

export function watchReport() {
  const now = new Date();
  const months = Array.from({ length: monthsKept - 1 }, (_, at) => new Date(now.getFullYear(), now.getMonth() - 2 - at));
  byId("month").append(option("this", "This month"), option("last", "Last month"), option(range, "Choose days…"),
    ...months.map((month) => option(monthOf(month), month.toLocaleDateString("en-GB", { month: "long", year: "numeric" }))));
  byId("timezone").append(option("", "The ledger's"), ...[...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])].map((zone) => option(zone, zone)));
  byId("then").append(option("", "Nothing"));
  for (const id of ["by", "then"]) byId(id).append(...Object.entries(groupings).map(([value, text]) => option(value, text)));
  byId("choices").addEventListener("change", choose);
  byId("choices").addEventListener("submit", (event) => {
    event.preventDefault();
    choose();
  });
  for (const button of byId("downloads").querySelectorAll("button")) button.addEventListener("click", () => download(button));
}
