// Turns the API's samples into what the charts draw.

/**
 * @typedef {(number | null)[]} Values null where nothing was recorded
 * @typedef {{label: string, values: Values}} Layer
 * @typedef {{times: number[], users: Values, layers: Layer[]}} Trend times are in seconds
 */

/** The stylesheet has this many series colours. */
const maxLayers = 6;

/**
 * @param {Usage} usage
 * @param {number} now in seconds
 * @returns {Trend}
 */
export function trendOf(usage, now) {
  const longestHold = Math.max(2 * usage.stepSeconds, 120);
  const starts = usage.items.map((sample) => Date.parse(sample.time) / 1000);
  /** @type {{time: number, users: number | null, cores?: Map<string, number>}[]} */
  const points = [];
  usage.items.forEach((sample, i) => {
    const point = { time: starts[i], users: sample.activeUsers, cores: new Map(Object.entries(sample.cores ?? {})) };
    const until = starts[i + 1] ?? Math.max(now, point.time + 1);
    points.push(point);
    if (until - point.time > longestHold) {
      const end = point.time + longestHold / 2;
      points.push({ ...point, time: end }, { time: end + 1, users: null }, { time: until - 1, users: null });
    } else if (i === starts.length - 1) {
      points.push({ ...point, time: until });
    }
  });

  /** @param {string} label @param {string[]} types */
  const layer = (label, types) => ({
    label,
    values: points.map(({ cores }) => (cores ? types.reduce((sum, type) => sum + (cores.get(type) ?? 0), 0) : null)),
  });
  const layers = (usage.instanceTypes ?? []).map((type) => layer(type, [type]));
  const trend = { times: points.map((point) => point.time), users: points.map((point) => point.users), layers };
  if (layers.length <= maxLayers) return trend;

  const peaks = new Map(layers.map(({ label, values }) => [label, Math.max(...values.map(Number))]));
  const smallest = [...peaks].sort((a, b) => b[1] - a[1]).slice(maxLayers - 1).map(([label]) => label);
  return { ...trend, layers: [...layers.filter(({ label }) => !smallest.includes(label)), layer(`${smallest.length} more`, smallest)] };
}
