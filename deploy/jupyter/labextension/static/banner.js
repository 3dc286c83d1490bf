// The banner. It takes no focus, since the user may be typing, and every text goes in as text.

import { countdown } from "./words.js";

/**
 * @typedef {object} Content
 * @property {"warning" | "note"} kind
 * @property {string} title
 * @property {string} text
 * @property {number} [ends] when the countdown after the title does, by Date.now()
 * @property {{label: string, press: () => void}} [action]
 * @property {() => void} [dismiss]
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export class Banner {
  #title = element("strong", {});
  #clock = element("strong", { role: "timer" });
  #text = element("p", {});
  #action = element("button", { className: "tidemark-action jp-mod-styled jp-mod-accept" });
  #dismiss = element("button", { className: "tidemark-dismiss jp-mod-styled jp-mod-reject" }, "Dismiss");
  #box = element(
    "section",
    { id: "tidemark-banner", className: "jp-ThemedContainer", ariaLabel: "Notice about your server", hidden: true },
    element("div", {}, this.#title, " ", this.#clock, this.#text),
    this.#action,
    this.#dismiss,
  );
  // A screen reader hears each notice once, and not every second of the countdown.
  #spoken = element("div", { id: "tidemark-spoken", role: "alert" });
  #told = "";
  #ticking = 0;

  /** @param {HTMLElement} shell is the application, which makes room */
  constructor(shell) {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("banner.css", import.meta.url).href }));
    document.body.prepend(this.#box, this.#spoken);
    new ResizeObserver(() => {
      shell.style.top = this.#box.hidden ? "" : `${this.#box.offsetHeight}px`;
      dispatchEvent(new Event("resize"));
    }).observe(this.#box);
  }

  /** @param {Content | null} content */
  show(content) {
    clearInterval(this.#ticking);
    this.#box.hidden = !content;
    if (!content) {
      this.#spoken.textContent = this.#told = "";
      return;
    }
    const { kind, title, text, ends, action, dismiss } = content;
    this.#box.dataset.kind = kind;
    this.#title.textContent = title;
    this.#text.textContent = text;
    Object.assign(this.#action, { hidden: !action, textContent: action?.label, onclick: action?.press });
    Object.assign(this.#dismiss, { hidden: !dismiss, onclick: dismiss });
    // A hidden tab's timers are slowed, so each tick reads the clock.
    const tick = () => (this.#clock.textContent = !ends ? "" : ends > Date.now() ? `in ${countdown((ends - Date.now()) / 1000)}` : "any moment now");
    tick();
    if (ends) {
      this.#ticking = setInterval(tick, 500);
    }
    if (this.#told !== title + text) {
      this.#told = title + text;
      this.#spoken.textContent = `${title} ${this.#clock.textContent} ${text}`;
    }
  }
}
