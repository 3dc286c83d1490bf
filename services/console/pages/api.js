// Reads the JSON API. The token travels only in a header, and is stored only for this tab.

const timeoutMs = 8000;
/** A long report takes its time. */
const fileTimeoutMs = 90000;
const tokenKey = "tidemark.token";

/** An answer other than 200, or with status 0, none at all. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** An answer of a server that has not yet had a whole view of the cluster. What it lacks may well exist. */
export class NoView extends Refusal {
  /** @param {View} view */
  constructor(view) {
    super(503, view.reason ?? "it is starting");
  }
}

/** @param {View | undefined} view */
export const isPartial = (view) => view !== undefined && view.stale && !view.asOf;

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

/** A header holds bytes, and the server compares those of UTF-8. */
const authorization = () => `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;

/**
 * Relative, so that a proxy can serve the console under a path of its own.
 * @param {string} path
 * @param {Query} query
 */
const urlOf = (path, query) => `api/v1${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value).map(([key, value]) => [key, String(value)]))}`;

const silence = () => new Refusal(0, "Tidemark does not answer");

/** @param {number} status @param {any} body */
const refusalOf = (status, body) => new Refusal(status, body?.error ?? `something other than Tidemark answered, with status ${status}`);

/**
 * @param {string} path under /api/v1
 * @param {Query} query empty values are left out
 * @param {AbortSignal} signal
 */
async function call(path, query, signal) {
  const response = await fetch(urlOf(path, query), { headers: token ? { Authorization: authorization() } : {}, signal }).catch(() => {
    throw silence();
  });
  if (response.ok) return response;
  throw refusalOf(response.status, await response.json().catch(() => undefined));
}

/** @type {Map<string, Promise<any>>} The readings under way, which the parts of the page share. */
const underWay = new Map();

/** @param {string} path @param {Query} query */
async function read(path, query) {
  const response = await call(path, query, AbortSignal.timeout(timeoutMs));
  const body = await response.json().catch(() => undefined);
  if (!body) throw refusalOf(response.status, body);
  if (path !== "/status" && isPartial(body.view)) throw new NoView(body.view);
  return body;
}

/**
 * Of a server that has no view, it returns only the status.
 * @param {string} path
 * @param {Query} query
 * @returns {Promise<any>}
 */
export function get(path, query = {}) {
  const url = urlOf(path, query);
  const reading = underWay.get(url) ?? read(path, query).finally(() => underWay.delete(url));
  underWay.set(url, reading);
  return reading;
}

/**
 * Reads a file, with the name that the server gives it.
 * @param {string} path
 * @param {Query} query
 */
export async function getFile(path, query) {
  const response = await call(path, query, AbortSignal.timeout(fileTimeoutMs));
  const content = await response.blob().catch(() => {
    throw silence();
  });
  return { content, name: response.headers.get("Content-Disposition")?.match(/filename="([^"]+)"/)?.[1] };
}

/**
 * Reads an article that the server has written and escaped. The page's policy lets no string become markup,
 * so the browser parses the answer itself, in a document where nothing runs.
 * @param {string} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Element>}
 */
export async function getArticle(path, query, signal) {
  const request = new XMLHttpRequest();
  request.open("GET", urlOf(path, query));
  if (token) request.setRequestHeader("Authorization", authorization());
  request.timeout = fileTimeoutMs;
  // A refusal is JSON, which a request for a document would drop.
  request.addEventListener("readystatechange", () => {
    if (request.readyState === request.HEADERS_RECEIVED) request.responseType = request.status === 200 ? "document" : "json";
  });
  signal.addEventListener("abort", () => request.abort());
  await new Promise((resolve) => {
    request.addEventListener("loadend", resolve);
    request.send();
  });
  if (request.status === 0) throw silence();
  const article = request.status === 200 && request.responseXML?.querySelector("article");
  if (article) return article;
  throw refusalOf(request.status, request.response);
}
