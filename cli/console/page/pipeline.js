// The pipeline from left to right: feeds, Kafka's partitions, processors and tables.

import { find, html, update } from "./dom.js";
import { amount, bytes, counted, seconds } from "./format.js";
import { BEHIND_SECONDS } from "./overview.js";

/** @import { Feed, Instance, Pool, Status, Table } from "./api.js" */
/** @import { Child } from "./dom.js" */

const QUIET_SECONDS = 5;

/** @param {Status} status */
export function showPipeline(status) {
  const processors = status.instances.flatMap((one) => (one.pool ? [processor(one, one.pool)] : []));
  const ingests = status.instances.filter((one) => one.component === "ingest");
  const isCaptured = ingests.some((one) => !one.silent);
  update(find("#feeds"), [...status.feeds.map((own) => feed(own, isCaptured)), ...ingests.map(ingest)]);
  update(find("#topics"), status.feeds.filter((own) => own.partitions.length > 0).map(topic));
  update(find("#processors"), processors.length > 0 ? processors : [card("bad", "None is running", "")]);
  update(find("#tables"), status.tables.map(table));
  link("#appending", status.appended_per_second);
  link("#consuming", status.consumed_per_second);
  link("#storing", status.stored_per_second);
}

/**
 * @param {string} selector
 * @param {number} rate
 */
function link(selector, rate) {
  find(selector).textContent = `${amount(rate)}/s`;
  find(selector).classList.toggle("moving", rate > 0);
}

/**
 * @param {string} tone
 * @param {string} name
 * @param {string} figure
 * @param {Child[]} more
 */
function card(tone, name, figure, ...more) {
  const title = html("header", "", html("i", `dot ${tone}`), html("b", "", name), html("span", "figure", figure));
  return html("article", "card", title, ...more);
}

/** @param {(string | false)[]} parts */
function detail(...parts) {
  return html("p", "detail", parts.filter(Boolean).join(" · "));
}

/**
 * @param {Feed} own
 * @param {boolean} isCaptured whether any ingest instance runs
 */
function feed(own, isCaptured) {
  if (own.kind === "kafka") return card("", own.name, "", detail("someone else's topic"));
  const silence = own.silent_seconds ?? 0;
  const tone = own.capture_paused || own.spool_bytes > 0 ? "warn" : own.received_per_second > 0 ? "good" : "";
  return card(
    isCaptured || own.kind === "load" ? tone : "bad",
    own.name,
    own.capture_paused ? "paused" : `${amount(own.received_per_second)}/s`,
    detail(
      own.kind,
      own.connections > 0 && counted(own.connections, "connection"),
      own.reconnections > 0 && counted(own.reconnections, "reconnection"),
      own.spool_bytes > 0 && `${bytes(own.spool_bytes)} spooled`,
      silence > QUIET_SECONDS && `silent for ${seconds(silence)}`,
    ),
  );
}

/** @param {Instance} one */
function health(one) {
  return one.silent || one.troubles.length > 0 ? "bad" : "good";
}

/** @param {Instance} one */
function ingest(one) {
  const state = one.silent ? "silent" : `up ${seconds(one.uptime_seconds)}`;
  return html("p", "detail instance", html("i", `dot ${health(one)}`), `${one.name} · ${state}`);
}

/** @param {Feed} own */
function topic(own) {
  // A full bar is at least a second's worth, so that the commit interval does not look like a backlog.
  const full = Math.max(1, own.appended_per_second / own.partitions.length, ...own.partitions.map((one) => one.lag_messages));
  const bars = own.partitions.map(({ partition, lag_messages: lag, lag_seconds: age }) => {
    const level = html("i", age > BEHIND_SECONDS ? "warn" : "blue");
    level.style.height = `${(100 * lag) / full}%`;
    const bar = html("span", "", level, own.partitions.length <= 6 && html("small", "", amount(lag)));
    return Object.assign(bar, { title: `partition ${partition}: ${counted(lag, "message")}, ${seconds(age)} behind` });
  });
  const tone = own.processing_paused || own.lag_seconds > BEHIND_SECONDS ? "warn" : "good";
  const figure = `${own.processing_paused ? "paused · " : ""}${amount(own.lag_messages)} · ${seconds(own.lag_seconds)}`;
  return card(tone, own.name, figure, html("div", "partitions", ...bars));
}

/**
 * @param {Instance} one
 * @param {Pool} pool
 */
function processor(one, pool) {
  if (one.silent) return card("bad", one.name, "silent");
  return card(
    health(one),
    one.name,
    `${amount(one.messages_per_second)}/s`,
    meter("workers", pool.active_tasks / pool.workers, `${pool.active_tasks} of ${pool.workers}, peak ${pool.largest_workers}`),
    meter("queue", pool.queue_bytes / pool.queue_capacity_bytes, `${bytes(pool.queue_bytes)} of ${bytes(pool.queue_capacity_bytes)}`),
    detail(counted(pool.partitions, "partition"), `${counted(pool.completed_tasks, "task")} done`, `queue peak ${bytes(pool.largest_queue_bytes)}`),
  );
}

/**
 * @param {string} name
 * @param {number} share
 * @param {string} text
 */
function meter(name, share, text) {
  const level = html("i", share > 0.8 ? "warn" : "blue");
  level.style.width = `${Math.min(100, 100 * share || 0)}%`;
  return html("p", "detail meter", name, html("span", "", level), text);
}

/** @param {Table} own */
function table(own) {
  const gaps = own.open_gaps ?? 0;
  const tone = gaps > 0 ? "bad" : own.stored_per_second > 0 ? "good" : "";
  const facts = detail(counted(own.stored, "row"), own.open_gaps !== null && counted(gaps, "open gap"));
  return card(tone, own.name, `${amount(own.stored_per_second)}/s`, facts);
}
