// Numbers, quantities and times, as people read them.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const fractions = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const clocks = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const days = new Intl.DateTimeFormat("en-GB", { weekday: "short", day: "numeric", month: "short" });

/** Nothing but zero is written as 0. @param {number} value */
export const number = (value) => (value > 0 && value < 0.001 ? "<0.001" : (value < 1 ? fractions : numbers).format(value));

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {string | number} time */
export const clock = (time) => clocks.format(new Date(time));

/** @param {string | number} time */
export const day = (time) => days.format(new Date(time)).replace(",", "");

/** @param {string | number} time */
export const dayAndSecond = (time) => `${day(time)}, ${clock(time)}`;

/** @param {string | number} time */
export const dayAndTime = (time) => dayAndSecond(time).slice(0, -3);

/** Leaves out the day if it is that of the other time. @param {string} time @param {string} other */
export const timeNear = (time, other) => (day(time) === day(other) ? clock(time).slice(0, -3) : dayAndTime(time));

/** How far the server's clock is ahead of the browser's, in milliseconds. */
let skew = 0;

/** @param {string} time the server's, as of now */
export function setServerTime(time) {
  skew = Date.parse(time) - Date.now() || 0;
}

export const serverNow = () => Date.now() + skew;

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} d`;
}

/** @param {string} time */
export const age = (time) => duration((serverNow() - Date.parse(time)) / 1000);

/** @param {string} time */
export function due(time) {
  const seconds = (Date.parse(time) - serverNow()) / 1000;
  return seconds >= 0 ? `due in ${duration(seconds)}` : `${duration(-seconds)} overdue`;
}

const modelPrefix = "flavor.tidemark.dev/";
const classPrefix = "deviceclass.resource.kubernetes.io/";
const commonGpu = "nvidia.com/gpu";
const byteUnits = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** @param {string} resource */
export const isModel = (resource) => resource.startsWith(modelPrefix);

/** @param {string} resource */
export const isDevice = (resource) => resource.includes("/");

/**
 * No two resources that stand together get the same label.
 * @param {string} resource
 * @param {string[]} beside
 */
export function labelOf(resource, beside = []) {
  if (resource === "cpu") return "CPU";
  if (isModel(resource)) return resource.slice(modelPrefix.length);
  if (resource.startsWith(classPrefix)) return resource.slice(classPrefix.length);
  return resource === commonGpu && !beside.some((other) => other !== commonGpu && other.endsWith("/gpu")) ? "GPU" : resource;
}

/**
 * Chooses the unit for amounts of a resource up to a size.
 * @param {string} resource
 * @param {number} size
 * @param {string[]} beside
 * @returns {[number, string]} the divisor and the unit's name
 */
function unit(resource, size, beside) {
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return [resource === "cpu" ? 1000 : 1, labelOf(resource, beside)];
  const power = Math.max(0, byteUnits.findLastIndex((_unit, at) => size >= 1024 ** at));
  return [1024 ** power, byteUnits[power] + (resource === "memory" ? "" : ` ${resource}`)];
}

/**
 * Writes "3 CPU", or with a limit "3 / 8 CPU".
 * @param {string} resource
 * @param {number} amount
 * @param {number} [limit]
 * @param {string[]} beside the resources that it is shown with
 */
export function quantity(resource, amount, limit, beside = []) {
  const [divisor, label] = resource === "applications" && (limit ?? amount) === 1 ? [1, "application"] : unit(resource, limit || amount, beside);
  return `${number(amount / divisor)}${limit === undefined ? "" : ` / ${number(limit / divisor)}`}\u00a0${label}`;
}

/** @param {string} resource */
const rank = (resource) => (resource === "cpu" ? 0 : resource === "memory" ? 1 : isModel(resource) ? 3 : 2);

/** @param {Resources} list */
export const inOrder = (list) => Object.entries(list).sort(([a], [b]) => rank(a) - rank(b) || a.localeCompare(b));

/**
 * Leaves out the count of pods, which is shown by itself. Models are in brackets, since they repeat the GPUs.
 * @param {Resources | undefined} list
 * @param {string} whenEmpty
 * @param {string[]} beside
 */
export function resources(list, whenEmpty = "–", beside = Object.keys(list ?? {})) {
  const amounts = inOrder(list ?? {}).filter(([resource, amount]) => resource !== "pods" && amount > 0);
  /** @param {boolean} models */
  const listed = (models) => amounts.filter(([resource]) => isModel(resource) === models).map(([resource, amount]) => quantity(resource, amount, undefined, beside)).join(" · ");
  const [plain, models] = [listed(false), listed(true)];
  if (!plain || !models) return plain || models || whenEmpty;
  return amounts.some(([resource]) => isDevice(resource) && !isModel(resource)) ? `${plain} (${models})` : `${plain} · ${models}`;
}
