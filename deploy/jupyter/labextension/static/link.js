// The tab's link to its server. Nothing is ever sent on the WebSocket, nor in a request's body: see server/handlers.py.

const FIRST_RETRY = 1000;
const LONGEST_RETRY = 30_000;
// The server repeats itself every 25 s. After a laptop has slept, a dead connection can look open for much longer.
const LONGEST_SILENCE = 90_000;

export class Link {
  #settings;
  #connection;
  #listener;
  #tab = "";
  #retry = FIRST_RETRY;
  #timer = 0;
  /** @type {WebSocket | null} */
  #socket = null;

  /**
   * @param {ServerSettings} settings
   * @param {ServerConnection} connection
   * @param {{heard(message: Message): void, lost(): void}} listener
   */
  constructor(settings, connection, listener) {
    this.#settings = settings;
    this.#connection = connection;
    this.#listener = listener;
    document.addEventListener("visibilitychange", () => document.hidden || this.#socket || this.#connect());
    // A page that is kept for the Back button cannot save, and must not be waited for.
    addEventListener("pagehide", () => this.#socket?.close());
    this.#connect();
  }

  /**
   * Resolves to whether the server agreed.
   * @param {"keep" | "claim" | "saved"} action
   * @param {string} subject
   */
  async tell(action, subject) {
    const url = `${this.#settings.baseUrl}tidemark/${action}?${new URLSearchParams({ tab: this.#tab, subject })}`;
    const answer = await this.#connection.makeRequest(url, { method: "POST" }, this.#settings).catch(() => null);
    return answer?.status === 304;
  }

  #connect() {
    const { wsUrl, token, appendToken } = this.#settings;
    this.#socket = new WebSocket(`${wsUrl}tidemark/tab${appendToken && token ? `?${new URLSearchParams({ token })}` : ""}`);
    this.#after(LONGEST_SILENCE, () => this.#drop());
    this.#socket.onclose = () => this.#drop();
    this.#socket.onmessage = ({ data }) => {
      /** @type {Message} */
      const message = JSON.parse(data);
      this.#tab = message.tab;
      this.#retry = FIRST_RETRY;
      this.#after(LONGEST_SILENCE, () => this.#drop());
      this.#listener.heard(message);
    };
  }

  #drop() {
    if (this.#socket) {
      this.#socket.onclose = this.#socket.onmessage = null;
      this.#socket.close();
      this.#socket = null;
    }
    this.#after(this.#retry, () => this.#connect());
    this.#retry = Math.min(2 * this.#retry, LONGEST_RETRY);
    this.#listener.lost();
  }

  /**
   * @param {number} delay
   * @param {() => void} action
   */
  #after(delay, action) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, delay);
  }
}
