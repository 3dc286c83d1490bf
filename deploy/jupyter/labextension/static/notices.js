// Decides what the banner shows, from what the server says and, once that has gone, the hub.

import { Banner } from "./banner.js";
import { Link } from "./link.js";
import { atRisk, saveAll } from "./saving.js";
import { choice, documents, duration, when } from "./words.js";

const KEPT_SHOWN = 15_000;
const HUB_TIMEOUT = 5000;

/**
 * @param {Application} app
 * @param {ServerConnection} connection
 * @param {PageConfig} page
 */
export function activate(app, connection, page) {
  const hub = page.getOption("hubPrefix") && page.getOption("hubHost") + page.getOption("hubPrefix");
  const banner = new Banner(app.shell.node);
  /** @type {View | null} */
  let view = null;
  /**
   * The stop that was last announced or recorded. It is shown only once the server has gone.
   * @type {Stop | null}
   */
  let stop = null;
  /** @type {Saved[]} */
  let saved = [];
  /**
   * That the server was kept. It outlasts the notice, which the culler may withdraw at once.
   * @type {import("./banner.js").Content | null}
   */
  let confirmation = null;
  let connected = false;
  let ends = 0;
  let ticket = "";
  let lastSave = "";
  let dismissed = "";
  let unheard = false;

  const link = new Link(app.serviceManager.serverSettings, connection, { heard, lost });

  /** @param {Message} message */
  async function heard(message) {
    const before = view;
    ({ view, ticket } = message);
    connected = true;
    ends = Date.now() + 1000 * (view?.secondsLeft ?? 0);
    stop = view?.phase === "stopping" ? (stop ?? { at: new Date().toISOString(), reason: view.reason }) : null;
    if (view?.phase === "kept" && before?.phase !== "kept") {
      confirm(view);
    }
    render();
    if (message.save && message.save !== lastSave) {
      lastSave = message.save;
      saved = await saveAll(app, (path) => link.tell("claim", path));
      await link.tell("saved", message.save);
      render();
    }
  }

  async function lost() {
    [connected, view] = [false, null];
    render();
    // A tab that slept through the stop learns of it here.
    const recorded = stop?.recorded ? null : await lastStop();
    if (recorded && !connected) {
      stop = { ...recorded, recorded: true };
      render();
    }
  }

  /** @returns {Promise<Stop | null>} */
  async function lastStop() {
    if (!hub || !ticket) {
      return null;
    }
    try {
      // With a cookie, asking would count as the user's activity.
      const answer = await fetch(`${hub}api/tidemark/last-stop`, { method: "POST", body: ticket, credentials: "omit", signal: AbortSignal.timeout(HUB_TIMEOUT) });
      return (await answer.json()).stop ?? null;
    } catch {
      return null;
    }
  }

  /** @param {View} kept */
  function confirm(kept) {
    const dismiss = () => {
      confirmation = confirmation?.dismiss === dismiss ? null : confirmation;
      render();
    };
    confirmation = { kind: "note", title: "Your server keeps running", text: `The stop is put off by ${duration(kept.keepSeconds)}.`, dismiss };
    setTimeout(dismiss, KEPT_SHOWN);
  }

  /** @param {string} id */
  async function keep(id) {
    unheard = !(await link.tell("keep", id));
    render();
  }

  // Another tab is opened, since this one may hold changes.
  function start() {
    const server = [page.getOption("hubServerUser"), page.getOption("hubServerName")].filter(Boolean).map(encodeURIComponent);
    window.open(`${hub}${["spawn", ...server].join("/")}`, "_blank", "noopener");
  }

  /**
   * @param {string} key
   * @param {import("./banner.js").Content} content
   */
  function unlessDismissed(key, content) {
    const dismiss = () => {
      dismissed = key;
      saved = connected ? [] : saved;
      render();
    };
    return dismissed === key ? null : { ...content, dismiss };
  }

  /** @returns {import("./banner.js").Content | null} */
  function content() {
    if (stop && !connected) {
      const risked = atRisk(app).map((context) => context.path);
      return unlessDismissed(stop.at, {
        kind: "note",
        title: `Your server was stopped ${when(new Date(stop.at))}`,
        text: `${stop.reason} ${documents(saved, risked)} ${hub ? "" : "Start it again from where you opened it."}`,
        action: hub ? { label: "Start it again", press: start } : undefined,
      });
    }
    if (view?.phase === "stopping") {
      return { kind: "warning", title: "Your server is being stopped", text: `${view.reason} Open documents are saved first.` };
    }
    if (view?.phase === "warned") {
      const { id, reason, keepsLeft } = view;
      const trouble = unheard ? " That did not reach the server. Try again." : "";
      const action = keepsLeft > 0 ? { label: "Keep running", press: () => keep(id) } : undefined;
      return { kind: "warning", title: "Your server will be stopped", ends, text: `${reason} ${choice(view)} Open documents are saved first.${trouble}`, action };
    }
    unheard = false;
    // The server runs on, or again, and the user has yet to hear where their changes went.
    const copied = saved.filter(({ copy }) => copy);
    return confirmation ?? (copied.length > 0 ? unlessDismissed(lastSave, { kind: "note", title: "Your changes were saved as a copy", text: documents(copied, []) }) : null);
  }

  function render() {
    banner.show(content());
  }
}
