// The explanation of one pod, which may no longer wait.

import { chosenPod, writeAddress } from "./address.js";
import { get, Refusal } from "./api.js";
import { badge, byId, el, name, podLink, show } from "./dom.js";
import { dayAndSecond, number, resources } from "./format.js";
import { quota } from "./queues.js";
import { describeLimit, pathOf, reasonBadge } from "./waiting.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("explanation"));
const body = byId("explanation-body");
/** The pod that the dialog is about, and whether anything has been read of it. */
let shown = "";
let told = false;

/** Opens the explanation that the address names, unless it is open. */
export function openExplanation() {
  const pod = chosenPod();
  if (!pod) return closeExplanation();
  if (dialog.open && pod === shown) return;
  [shown, told] = [pod, false];
  show(byId("explanation-title"), pod);
  show(byId("explanation-state"));
  show(body, el("p.muted", {}, "Reading…"));
  if (dialog.open) body.focus();
  else dialog.showModal();
  readExplanation();
}

export const closeExplanation = () => dialog.close();

/** Reads the explanation that is open, if one is. It shows its own failures, and keeps what it last told. */
export async function readExplanation() {
  const pod = shown;
  if (!dialog.open) return;
  /** @type {Explanation | Error} */
  const answer = await get(`/explain/${pod.split("/").map(encodeURIComponent).join("/")}`).catch((error) => error);
  if (pod !== shown) return;
  let trouble = "";
  if (!(answer instanceof Error)) {
    told = true;
    show(byId("explanation-title"), pathOf(answer.pod));
    show(body, ...story(answer));
    if (answer.view.stale) trouble = `This may be out of date: ${answer.view.reason}.`;
  } else if (answer instanceof Refusal && answer.status === 404) {
    show(body, el("p.lead", {}, `${answer.message[0].toUpperCase()}${answer.message.slice(1)}.`));
  } else if (told) {
    trouble = `This may be out of date: ${answer.message}.`;
  } else {
    show(body, el("p.lead.problem", {}, `Cannot explain this pod: ${answer.message}.`));
  }
  show(byId("explanation-state"), trouble);
}

/** @param {string} title @param {string} tag @param {import("./dom.js").Child[]} children */
const part = (title, tag, children) => children.some(Boolean) && el("section", {}, el("h3", {}, title), el(tag, {}, ...children));

/** @param {string[]} sentences */
const items = (sentences = []) => sentences.map((sentence) => el("li", {}, sentence));

/** @param {Node | string} term @param {Node | string} value */
const fact = (term, value) => [el("dt", {}, term), el("dd", {}, value)];

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Explanation} pod */
function holders({ limit, short = [] }) {
  if (!limit?.holders) return false;
  /** What is short is all that matters, unless that is a count of applications. @param {Resources} list */
  const matters = (list = {}) => resources(Object.fromEntries(Object.entries(list).filter(([resource]) => short.includes(resource))), "") || resources(list, "a place");
  const others = limit.users - limit.holders.length;
  const users = limit.holders.flatMap((holder) => fact(name(holder.user), [
    holder.used && `uses ${matters(holder.used)} in ${counted(holder.running, "running pod")}`,
    holder.grants > 0 && `is promised ${matters(holder.granted)} for ${counted(holder.grants, "waiting pod")}`,
  ].filter(Boolean).join(" and ")));
  return part(`Who holds the quota of ${describeLimit(limit.limit)}`, "div.holders", [
    el("div", {}, ...quota(limit)),
    el("dl", {}, ...users),
    others > 0 && el("p.muted", {}, `and ${counted(others, "more user")}`),
    limit.pods && el("ul", {}, ...limit.pods.map((pod) => el("li", {}, podLink(pod.uid, pathOf(pod))))),
  ]);
}

/** @param {Explanation} pod */
function story(pod) {
  const link = /^https?:\/\//i.test(pod.traceUrl ?? "") && pod.traceUrl;
  const standing = pod.reason ?? pod.fate;
  return [
    el("div", {}, standing && reasonBadge(standing), " ", pod.promoted && badge("Promoted", "accent"),
      el("p.lead", {}, pod.summary), pod.incomplete && el("p.problem", {}, pod.incomplete)),
    part(pod.fate ? "What happened" : "Why", "ul", items(pod.details)),
    holders(pod),
    part("Resource claims", "ul", items(pod.claims?.map((claim) => claim.summary))),
    part("What would help", "ul", items(pod.help)),
    part("Timeline", "dl", (pod.timeline ?? []).flatMap((moment) => fact(dayAndSecond(moment.time), moment.what))),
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

export function watchExplanation() {
  document.addEventListener("click", ({ target }) => {
    const button = target instanceof Element && target.closest("button.link");
    if (!(button instanceof HTMLButtonElement)) return;
    writeAddress(button.value);
    openExplanation();
  });
  byId("close").addEventListener("click", closeExplanation);
  dialog.addEventListener("click", ({ clientX, target }) => {
    if (target === dialog && clientX < dialog.offsetLeft) closeExplanation();
  });
  // The event "close" comes later, and a refresh in between would open the dialog again.
  new MutationObserver(() => dialog.open || writeAddress("")).observe(dialog, { attributeFilter: ["open"] });
  dialog.addEventListener("close", () => {
    // The pod's row may have gone meanwhile.
    if (!byId("board").contains(document.activeElement)) byId("waiting").focus();
  });
}
