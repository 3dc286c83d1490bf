// Reads the JSON API. The token travels only in a header, and is stored only for this tab.

const timeoutMs = 8000;
const tokenKey = "tidemark.token";

/** An answer other than 200, or with status 0, none at all. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Reads or writes a stored setting. A browser that refuses storage just forgets it.
 * @param {"localStorage" | "sessionStorage"} store
 * @param {string} key
 * @param {string} [value]
 */
export function stored(store, key, value) {
  try {
    if (value !== undefined) window[store].setItem(key, value);
    return window[store].getItem(key) ?? "";
  } catch {
    return value ?? "";
  }
}

let token = stored("sessionStorage", tokenKey);

export const hasToken = () => token !== "";

/** @param {string} value */
export function setToken(value) {
  token = stored("sessionStorage", tokenKey, value);
}

/**
 * @param {string} path under /api/v1
 * @param {Record<string, string>} query empty values are left out
 * @returns {Promise<any>}
 */
export async function get(path, query = {}) {
  const headers = new Headers();
  // A header holds bytes, and the server compares those of UTF-8.
  if (token) headers.set("Authorization", `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`);
  // Relative, so that a proxy can serve the console under a path of its own.
  const url = `api/v1${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`;
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(timeoutMs) }).catch(() => {
    throw new Refusal(0, "Tidemark does not answer");
  });
  const body = await response.json().catch(() => undefined);
  if (response.ok && body) return body;
  throw new Refusal(response.status, body?.error ?? `something other than Tidemark answered, with status ${response.status}`);
}
