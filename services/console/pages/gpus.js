// The GPUs: which models are in use, which are held and idle, and the claims on devices.

import { get } from "./api.js";
import { badge, el, field, gauge, name, podLink, rowHeading, showTiles } from "./dom.js";
import { duration, inOrder, isDevice, labelOf, number } from "./format.js";
import { pageFrom, panel, section } from "./section.js";
import { accountCell, pathOf } from "./waiting.js";

export const gpuTotals = panel("gpu-totals", "the GPUs in use", "gpus", async ({ idleGpus: idle }) => {
  /** @type {List<Queue>} The root comes first. */
  const { items: [root] } = await get("/queues", { limit: 1 });
  const used = inOrder(root?.used ?? {}).filter(([resource]) => isDevice(resource));
  const names = used.map(([resource]) => resource);
  /** @type {[string, string][]} */
  const tiles = used.length > 0 ? used.map(([resource, amount]) => [`In use: ${labelOf(resource, names)}`, number(amount)]) : [["In use: GPU", "0"]];
  if (idle) tiles.push(["Measured, of those held", `${number(idle.measured)} of ${number(idle.held)}`], ["Idle", number(idle.idle)]);
  return () => showTiles("gpu-totals", tiles);
});

export const idleGpus = section({
  id: "idle-gpus",
  sizes: { gpus: 15 },
  read: (page, status) => pageFrom(status.idleGpus?.pods ?? [], page),
  rows: (/** @type {List<IdleGpuPod>} */ { items }) => items.map((pod) =>
    el("tr", { "data-key": pod.uid },
      // Tidemark has no story of another scheduler's pod.
      rowHeading(pod.queue ? podLink(pod.uid, pathOf(pod)) : name(pathOf(pod))),
      accountCell(pod),
      el("td", {}, gauge(pod.idle, pod.gpus, "warn", `${number(pod.idle)} of ${number(pod.gpus)}`)),
      el("td.number", {}, duration(pod.seconds)),
      el("td.number", {}, number(pod.gpuSeconds / 3600)))),
  empty({ idleGpus: idle }) {
    if (!idle) return "There is no sample of the use of GPUs. That takes gpuUse in tidemark.yaml, and a Prometheus that answers.";
    return idle.measured < idle.held ? "None of the GPUs that are measured is idle." : "No pod holds an idle GPU.";
  },
});

/** @type {Record<string, string>} */
const claimTones = { Allocated: "good", Waiting: "busy" };

export const claims = section({
  id: "claims",
  sizes: { gpus: 15 },
  read: (page) => get("/claims", { ...page, q: field("claim").value.trim() }),
  rows: (/** @type {List<Claim>} */ { items }) => items.map((claim) =>
    el("tr", { "data-key": `${claim.namespace}/${claim.name}` },
      rowHeading(name(`${claim.namespace}/${claim.name}`)),
      el("td", {}, name(claim.classes?.join(", "))),
      el("td.prose", {}, badge(claim.state, claimTones[claim.state] ?? "plain"), " ", el("span.why", {}, `It${claim.summary.slice(claim.name.length)}`)))),
  empty: "There is no resource claim.",
});
