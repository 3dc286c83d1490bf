// The sentences of the banner.

/** @param {number} seconds */
export function countdown(seconds) {
  const whole = Math.ceil(seconds);
  const two = (/** @type {number} */ part) => String(Math.floor(part) % 60).padStart(2, "0");
  return whole < 3600 ? `${Math.floor(whole / 60)}:${two(whole)}` : `${Math.floor(whole / 3600)}:${two(whole / 60)}:${two(whole)}`;
}

/**
 * Rounds down, since it is a promise.
 * @param {number} seconds
 */
export function duration(seconds) {
  const [size, unit] = seconds >= 3600 && seconds % 3600 < 60 ? [3600, "hour"] : seconds >= 60 ? [60, "minute"] : [1, "second"];
  return new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "long" }).format(Math.floor(seconds / size));
}

/** @param {Date} time */
export function when(time) {
  const day = time.toLocaleDateString("en-GB", { weekday: "long", day: "numeric", month: "long" });
  return `on ${day} at ${time.toLocaleTimeString([], { timeStyle: "short" })}`;
}

/** @param {View} view */
export function choice({ cause, keepSeconds, keepsLeft }) {
  if (keepsLeft > 0) {
    return `You can put that off by ${duration(keepSeconds)}, ${keepsLeft === 1 ? "once more" : `${keepsLeft} more times`}.`;
  }
  return cause === "MaxAge" ? "This limit cannot be extended." : "It cannot be kept running longer: your administrator limits that.";
}

/**
 * @param {Saved[]} saved
 * @param {string[]} atRisk
 */
export function documents(saved, atRisk) {
  const sentences = saved.flatMap(({ path, copy }) => (copy ? [`${path} could not be replaced safely, so your changes are in ${copy}.`] : []));
  if (atRisk.length > 0) {
    sentences.push(`Changes to ${atRisk.join(", ")} are not saved. Keep this tab open, and save them once the server runs again.`);
  } else if (saved.some(({ copy, failed }) => !copy && !failed)) {
    sentences.unshift("Your open documents were saved.");
  }
  return sentences.join(" ");
}
