// The waiting pods, a page at a time, and the explanation of one, which may no longer wait.

import { get, Refusal } from "./api.js";
import { badge, byId, el, field, name, show, showRows } from "./dom.js";
import { age, clock, number, resources } from "./format.js";

const pageSize = 15;
const typingPauseMs = 200;

/** @type {Record<string, string>} */
const tones = {
  Unschedulable: "busy", WaitingForNode: "busy", WaitingForPreemption: "busy",
  QuotaExceeded: "warn", PoolAtMaximum: "warn", NoMatchingPool: "bad", Blocked: "bad", Preempted: "warn",
};

const dialog = /** @type {HTMLDialogElement} */ (byId("explanation"));
const body = byId("explanation-body");
let offset = 0;
/** The namespace/name or the UID of the pod that is being explained. */
let chosen = "";

/** @param {string} reason */
const reasonBadge = (reason) => badge(reason, tones[reason] ?? "plain");

/** A search lists a gang's members one by one. */
function query() {
  const q = field("search").value.trim();
  return { reason: field("reason").value, q, fold: q ? "" : "gangs", limit: String(pageSize), offset: String(offset) };
}

/** @returns {Promise<void>} */
export async function readWaiting() {
  const asked = query();
  /** @type {Asks} */
  const asks = await get("/asks", asked);
  if (JSON.stringify(asked) !== JSON.stringify(query())) return;
  if (offset > 0 && offset >= asks.total) {
    offset = Math.max(0, Math.ceil(asks.total / pageSize) - 1) * pageSize;
    return readWaiting();
  }
  showRows("waiting", asks.items.map((signal) => row(signal, asks.folded?.[signal.ask.pod.uid])), asked.reason || asked.q ? "No waiting pod matches." : "No pod is waiting.");
  const named = /^[a-z0-9-]+\/[a-z0-9.-]+$/.test(asked.q) || /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(asked.q);
  const waits = asks.items.some(({ ask }) => `${ask.pod.namespace}/${ask.pod.name}` === asked.q);
  byId("past").hidden = !asked.q || waits;
  show(byId("past"), named ? el("button.link", { type: "button", value: asked.q, "aria-haspopup": "dialog" }, `What became of ${asked.q}?`)
    : "For a pod that no longer waits, search for its namespace/name or its UID.");
  show(byId("page"), asks.total > 0 && `${number(offset + 1)}–${number(offset + asks.items.length)} of ${number(asks.total)}`);
  // A disabled button would drop the focus.
  byId("previous").ariaDisabled = String(offset === 0);
  byId("next").ariaDisabled = String(!asks.next);
  const reasons = [...new Set([...Object.keys(asks.reasons), asked.reason])].filter(Boolean).sort();
  show(byId("reason"), el("option", { value: "" }, "All reasons"),
    ...reasons.map((reason) => el("option", { value: reason, "data-key": reason }, `${reason} (${number(asks.reasons[reason] ?? 0)})`)));
}

/**
 * @param {Signal} signal
 * @param {number} [more] the other members of its gang that the row stands for
 */
function row({ ask, charges, reason, message = "", created, since }, more) {
  const pod = `${ask.pod.namespace}/${ask.pod.name}`;
  return el("tr", { "data-key": ask.pod.uid },
    el("th", { scope: "row" }, el("button.link", { type: "button", value: pod, title: pod, "aria-haspopup": "dialog" }, name(pod)),
      ask.gang && el("small", {}, more ? `and ${number(more)} more of gang ` : "of gang ", name(ask.gang))),
    el("td", {}, name(ask.user)),
    el("td", {}, name(ask.queue)),
    el("td.tight", {}, resources(charges ?? ask.requests)),
    el("td", {}, reasonBadge(reason)),
    el("td.why", { title: message }, message),
    el("td.number", {}, age(created ?? since)));
}

/** Reads the explanation that is open, if one is. It shows its own failures. */
export async function readExplanation() {
  const pod = chosen;
  if (!dialog.open) return;
  /** @type {Explanation | Error} */
  const answer = await get(`/explain/${pod.split("/").map(encodeURIComponent).join("/")}`).catch((error) => error);
  if (pod !== chosen) return;
  if (!(answer instanceof Error)) show(body, ...story(answer));
  else if (answer instanceof Refusal && answer.status === 404) show(body, el("p.lead", {}, `There is nothing to tell: ${answer.message}.`));
  else show(body, el("p.lead.problem", {}, `Cannot explain this pod: ${answer.message}.`));
}

/** @param {Explanation} pod */
function story(pod) {
  /** @param {string} title @param {string} tag @param {HTMLElement[]} children */
  const part = (title, tag, children) => children.length > 0 && el("section", {}, el("h3", {}, title), el(tag, {}, ...children));
  /** @param {string[]} sentences */
  const items = (sentences = []) => sentences.map((sentence) => el("li", {}, sentence));
  /** @param {string} term @param {Node | string} value */
  const fact = (term, value) => [el("dt", {}, term), el("dd", {}, value)];
  const link = /^https?:\/\//i.test(pod.traceUrl ?? "") && pod.traceUrl;
  const standing = pod.reason ?? pod.fate;
  return [
    el("div", {}, standing && reasonBadge(standing), el("p.lead", {}, pod.summary), pod.incomplete && el("p.problem", {}, pod.incomplete)),
    part(pod.fate ? "What happened" : "Why", "ul", items(pod.details)),
    part("Resource claims", "ul", items(pod.claims?.map((claim) => claim.summary))),
    part("What would help", "ul", items(pod.help)),
    part("Timeline", "dl", (pod.timeline ?? []).flatMap((moment) => fact(clock(moment.time), moment.what))),
    part("The pod", "dl", [
      ...fact("User", name(pod.user)),
      ...fact("Queue", name(pod.queue)),
      ...(pod.gang ? fact("Gang", name(pod.gang)) : []),
      ...fact("Requests", resources(pod.charges ?? pod.requests)),
      ...fact("Priority", String(pod.priority)),
      ...(pod.traceId ? fact("Trace", link ? el("a", { href: link, target: "_blank", rel: "noreferrer" }, pod.traceId) : pod.traceId) : []),
    ]),
  ];
}

/**
 * Makes the section's controls work.
 * @param {() => void} refresh reads the page's data now
 */
export function watchWaiting(refresh) {
  let typing = 0;
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
  byId("filters").addEventListener("input", () => {
    offset = 0;
    clearTimeout(typing);
    typing = setTimeout(refresh, typingPauseMs);
  });
  for (const [id, step] of Object.entries({ previous: -pageSize, next: pageSize })) {
    byId(id).addEventListener("click", () => {
      if (byId(id).ariaDisabled === "true") return;
      offset = Math.max(0, offset + step);
      refresh();
    });
  }
  byId("board").addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button.link");
    if (!(button instanceof HTMLButtonElement)) return;
    chosen = button.value;
    show(byId("explanation-title"), chosen);
    show(body, el("p.muted", {}, "Reading…"));
    dialog.showModal();
    readExplanation();
  });
  byId("close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("click", ({ clientX, target }) => {
    if (target === dialog && clientX < dialog.offsetLeft) dialog.close();
  });
  dialog.addEventListener("close", () => {
    // The pod's row may have gone meanwhile.
    if (!byId("board").contains(document.activeElement)) byId("waiting").focus();
  });
}
