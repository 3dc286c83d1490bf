// Reports how long pods wait in each queue: one line of JSON for every pod that is placed,
// from the start of the stream. It reads NATS_URL, and NATS_USER and NATS_PASSWORD if needed.
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { CloudEvent } from "cloudevents";

/**
 * The fields used here, of schemas/events/ask.placed.json.
 * @typedef {{ queue: string, waitedSeconds: number, placeholder?: boolean }} AskPlaced
 */

const rememberedIds = 100_000;
/** @type {Set<string>} */
const seen = new Set();
/** @type {Map<string, { pods: number, seconds: number, longest: number }>} */
const queues = new Map();

/** @param {CloudEvent<AskPlaced>} event */
function count({ id, type, subject, data }) {
  // Delivery is at least once, and a repeat has the same id.
  if (type !== "dev.tidemark.ask.placed.v1" || !data || seen.has(id)) return;
  // Nobody waits for a placeholder.
  if (data.placeholder) return;
  seen.add(id);
  if (seen.size > rememberedIds) {
    const [oldest] = seen;
    seen.delete(oldest);
  }
  const total = queues.get(data.queue) ?? { pods: 0, seconds: 0, longest: 0 };
  total.pods += 1;
  total.seconds += data.waitedSeconds;
  total.longest = Math.max(total.longest, data.waitedSeconds);
  queues.set(data.queue, total);
  console.log(JSON.stringify({
    pod: subject,
    queue: data.queue,
    pods: total.pods,
    meanSeconds: total.seconds / total.pods,
    longestSeconds: total.longest,
  }));
}

const connection = await connect({
  servers: process.env.NATS_URL ?? "nats://127.0.0.1:4222",
  user: process.env.NATS_USER,
  pass: process.env.NATS_PASSWORD,
  maxReconnectAttempts: -1,
});
// With no name, this is an ordered consumer, which keeps no position between runs.
const consumer = await jetstream(connection).consumers.get("CAPACITY", {
  filter_subjects: "tidemark.capacity.ask.placed.>",
});
const messages = await consumer.consume();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => messages.stop());

for await (const message of messages) {
  try {
    count(new CloudEvent(message.json()));
  } catch (error) {
    console.error(`skipped message ${message.seq}: ${error}`);
  }
}
await connection.close();
