// Active users above cores by instance type, on one time axis and with one cursor.

import { byId, el, name, show } from "./dom.js";
import { clock, day, dayAndSecond, number } from "./format.js";

/** @import { Trend, Values } from "./trend.js" */

const frame = byId("charts");
/** @type {Trend} */
let trend = { times: [], users: [], layers: [] };
/** @type {uPlot[]} */
let plots = [];
/** What the plots were built for. They are built again when it changes. */
let builtFor = "";
/** The point that the keyboard has chosen. Several may share a pixel, so the cursor's place cannot say which. */
let keyed = -1;

/**
 * A canvas cannot use the stylesheet's variables, so the browser resolves them.
 * @param {string} tone
 */
function colour(tone, alpha = 1) {
  const probe = frame.appendChild(el(`span.swatch.${tone}`));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color.replace(")", `, ${alpha})`);
}

/** The seconds between ticks. Less than one would label two ticks alike. */
const steps = [1, 5, 10, 15, 30, ...[1, 5, 10, 15, 30].map((n) => n * 60), ...[1, 2, 3, 4, 6, 8, 12, 24, 48, 72, 96, 168].map((n) => n * 3600)];

/**
 * Gives the date under the first tick of each day.
 * @param {number[]} seconds
 * @param {number} step
 */
function ticks(seconds, step) {
  return seconds.map((second, at) => {
    const [time, date] = [clock(second * 1000).slice(0, step < 60 ? 8 : 5), day(second * 1000)];
    if (step >= 24 * 3600) return date;
    return at > 0 && date === day(seconds[at - 1] * 1000) ? time : `${time}\n${date}`;
  });
}

/**
 * @param {string} id
 * @param {number} height
 * @param {string[]} tones from the top of the stack down
 * @param {boolean} labelled whether it shows the times for both
 */
function build(id, height, tones, labelled) {
  const axis = { stroke: colour("plain"), font: `11px ${getComputedStyle(frame).fontFamily}`, ticks: { show: false } };
  const grid = { stroke: colour("plain", 0.16), width: 1 };
  const paths = uPlot.paths.stepped?.({ align: 1 });
  /** @type {uPlot.Options} */
  const options = {
    width: frame.clientWidth,
    height,
    padding: [8, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, sync: { key: "usage" }, drag: { x: false, y: false }, points: { show: false } },
    scales: { y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.1)] } },
    axes: [
      { ...axis, grid, space: 90, incrs: steps, size: labelled ? 38 : 12, values: (_plot, at, _axis, _space, step) => (labelled ? ticks(at, step) : at.map(() => "")) },
      { ...axis, grid, size: 52, incrs: [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power)) },
    ],
    series: [{}, ...tones.map((tone) => ({ stroke: colour(tone), fill: colour(tone, labelled ? 0.35 : 0.14), width: 1.5, paths, points: { show: false } }))],
    bands: tones.slice(1).map((_tone, i) => ({ series: [i + 1, i + 2] })),
    hooks: { setCursor: [(plot) => showLegends(plot)] },
  };
  return new uPlot(options, [[], ...tones.map(() => [])], byId(id));
}

/** Returns the running sums of the layers, from the top of the stack down. */
function stacked() {
  /** @type {Values[]} */
  const sums = [];
  for (const { values } of trend.layers) sums.unshift(values.map((value, i) => (value === null ? null : value + (sums[0]?.[i] ?? 0))));
  return sums;
}

/**
 * Returns the time under the cursor, and the point that holds then. That is the last one before it, as the steps are drawn, and not the nearest.
 * @param {uPlot | undefined} plot
 */
function underCursor(plot) {
  const left = plot?.cursor.left ?? -1;
  const last = trend.times.length - 1;
  if (!plot || left < 0 || keyed >= 0) {
    const at = keyed >= 0 ? Math.min(keyed, last) : last;
    return { at, second: trend.times[at] };
  }
  const second = Math.max(trend.times[0], plot.posToVal(left, "x"));
  return { at: trend.times.findLastIndex((time) => time <= second), second };
}

/** @param {uPlot | undefined} plot */
function showLegends(plot = plots[0]) {
  const { at, second } = underCursor(plot);
  if (at < 0) return;
  /** @param {number | null} value */
  const figure = (value) => (value === null ? "–" : number(value));
  const users = figure(trend.users[at]);
  const cores = figure(trend.users[at] === null ? null : trend.layers.reduce((sum, layer) => sum + (layer.values[at] ?? 0), 0));
  const time = dayAndSecond(second * 1000);
  /** @param {string} tone @param {string} label @param {string} value */
  const entry = (tone, label, value) => el("span", {}, el(`span.swatch.${tone}`), name(label), " ", el("strong", {}, value));
  show(byId("users-legend"), el("span.muted", {}, "Active users"), entry("users", "users", users));
  const entries = trend.layers.map((layer, i) => entry(`series-${i}`, layer.label, figure(layer.values[at])));
  show(byId("cores-legend"), el("span.muted", {}, "Cores by instance type"), ...entries);
  show(byId("moment"), time);
  frame.ariaValueMax = String(trend.times.length - 1);
  frame.ariaValueNow = String(at);
  const parts = trend.layers.map((layer) => `, ${figure(layer.values[at])} of ${layer.label}`).join("");
  frame.ariaValueText = `${time}: ${users} users, ${cores} cores${parts}`;
}

/** Draws the last trend again, as after a change of theme. */
export function redraw() {
  if (frame.clientWidth === 0) return;
  const wanted = [frame.clientWidth, colour("plain"), trend.layers.length].join();
  if (wanted !== builtFor) {
    builtFor = wanted;
    for (const plot of plots) plot.destroy();
    const tones = trend.layers.map((_layer, i) => `series-${i}`).reverse();
    plots = [build("users-chart", 130, ["users"], false), build("cores-chart", 200, tones, true)];
  }
  plots[0].setData([trend.times, trend.users]);
  plots[1].setData([trend.times, ...stacked()]);
  // The axis has moved under the cursor.
  if (keyed >= 0) queueMicrotask(() => moveCursor(keyed));
  else queueMicrotask(showLegends);
}

/** @param {Trend} next */
export function showTrend(next) {
  const second = trend.times[keyed];
  trend = next;
  if (keyed >= 0) keyed = Math.max(0, trend.times.findLastIndex((time) => time <= second));
  frame.hidden = trend.times.length < 2;
  show(/** @type {Element} */ (frame.nextElementSibling), frame.hidden && "Nothing was recorded in this time. Samples come while Tidemark is at work.");
  redraw();
}

/** @param {number} to a point, or -1 to hide the cursor */
function moveCursor(to) {
  keyed = Math.min(to, trend.times.length - 1);
  for (const plot of plots) plot.setCursor(keyed < 0 ? { left: -10, top: -10 } : { left: Math.max(0, plot.valToPos(trend.times[keyed], "x")), top: 1 });
}

frame.addEventListener("keydown", (event) => {
  const { at } = underCursor(plots[0]);
  const last = trend.times.length - 1;
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, PageDown: at - 20, PageUp: at + 20, Home: 0, End: last }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  moveCursor(Math.max(0, to));
});
frame.addEventListener("blur", () => moveCursor(-1));
frame.addEventListener("pointermove", () => (keyed = -1));
addEventListener("resize", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
