// Only the browser knows its time zone. An element of its own also works where the spawn page inserts it later.
customElements.define(
  "tidemark-time",
  class extends HTMLElement {
    connectedCallback() {
      const time = new Date(this.getAttribute("datetime") ?? "");
      const clock = `at ${time.toLocaleTimeString([], { timeStyle: "short" })}`;
      const day = time.toLocaleDateString("en-GB", { weekday: "long", day: "numeric", month: "long" });
      this.textContent = time.toDateString() === new Date().toDateString() ? clock : `on ${day} ${clock}`;
    }
  },
);
