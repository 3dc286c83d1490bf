// Numbers, quantities and times, as people read them.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const clocks = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const days = new Intl.DateTimeFormat("en-GB", { weekday: "short", hour: "2-digit", minute: "2-digit" });

/** @param {number} value */
export const number = (value) => numbers.format(value);

/** @param {string | number} time */
export const clock = (time) => clocks.format(new Date(time));

/** @param {string | number} time */
export const dayAndTime = (time) => days.format(new Date(time));

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(0, Math.round(seconds));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} d`;
}

/** @param {string} time */
export const age = (time) => duration((Date.now() - Date.parse(time)) / 1000);

/** @param {string} time */
export function due(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  return seconds >= 0 ? `due in ${duration(seconds)}` : `${duration(-seconds)} overdue`;
}

const modelPrefix = "flavor.tidemark.dev/";
const classPrefix = "deviceclass.resource.kubernetes.io/";

/** @param {string} resource */
export const isModel = (resource) => resource.startsWith(modelPrefix);

/**
 * Chooses the unit for amounts of a resource up to a size.
 * @param {string} resource
 * @param {number} size
 * @returns {[number, string]} the divisor and the unit's name
 */
function unit(resource, size) {
  if (resource === "cpu") return [1000, "CPU"];
  if (isModel(resource)) return [1, resource.slice(modelPrefix.length)];
  if (resource.startsWith(classPrefix)) return [1, resource.slice(classPrefix.length)];
  if (resource.endsWith("/gpu")) return [1, "GPU"];
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource)) return [1, resource];
  const power = size >= 2 ** 40 ? 4 : size >= 2 ** 30 ? 3 : 2;
  return [1024 ** power, ["MiB", "GiB", "TiB"][power - 2] + (resource === "memory" ? "" : ` ${resource}`)];
}

/**
 * Writes "3 CPU", or with a limit "3 / 8 CPU".
 * @param {string} resource
 * @param {number} amount
 * @param {number} [limit]
 */
export function quantity(resource, amount, limit) {
  const [divisor, label] = unit(resource, limit ?? amount);
  return `${number(amount / divisor)}${limit === undefined ? "" : ` / ${number(limit / divisor)}`}\u00a0${label}`;
}

/**
 * Leaves out the count of pods, which is shown by itself. Models are in brackets, since they repeat the GPUs.
 * @param {Record<string, number> | undefined} list
 */
export function resources(list) {
  const amounts = Object.entries(list ?? {}).filter(([resource, amount]) => resource !== "pods" && amount > 0);
  /** @param {boolean} models */
  const listed = (models) => amounts.filter(([resource]) => isModel(resource) === models).map(([resource, amount]) => quantity(resource, amount)).join(" · ");
  const [plain, models] = [listed(false), listed(true)];
  return plain && models ? `${plain} (${models})` : plain || models || "–";
}
