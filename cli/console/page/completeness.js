// What `feedlog verify` finds, as a timeline per table and as a list.
//
// Green is only what verify vouches for. After a table's first open loss it vouches for nothing of it.

import { ask, repeat, reportIn } from "./api.js";
import { timeTicks } from "./chart.js";
import { choice, fill, find, html, key, update } from "./dom.js";
import { amount, counted, moment, seconds } from "./format.js";
import { showTile } from "./overview.js";

/** @import { Status, Table } from "./api.js" */
/**
 * @typedef {{
 *   table: string, key: string, first: number | string, last: number | string, from: string | null,
 *   to: string | null, backfill: string | null, accepted: boolean,
 * }} Gap
 * @typedef {{
 *   complete: boolean, complete_through: string | null, tables_complete_through: Record<string, string | null>,
 *   gaps: Gap[], unknown: Gap[], never_captured: string[],
 *   skipped: { feed: string, first: number, last: number | null, from: string | null, to: string, accepted: boolean }[],
 *   blind: { feed: string, from: string, to: string, ongoing: boolean, accepted: boolean }[],
 *   overruns: { feed: string, partition: number, first: number, last: number, accepted: boolean }[],
 *   behind: { feed: string, messages: number }[], dead_letters: number,
 * }} Report
 * @typedef {{ checked: string, left_out: number, report: Report }} Answer
 * @typedef {{
 *   kind: string, tone: string, table?: string, feed?: string, text: string, from: number, to: number,
 * }} Loss `from` and `to` are NaN where its time is not known.
 */

const HOUR_MS = 3_600_000;

/** @type {Answer | null} */
let answer = null;
/** @type {Status | null} */
let status = null;
let windowMs = Infinity;

choice(find("#completeness-window"), [["15m", HOUR_MS / 4], ["1h", HOUR_MS], ["24h", 24 * HOUR_MS], ["All", Infinity]], windowMs, (chosen) => {
  windowMs = chosen;
  draw();
});
fill(
  find("#completeness-legend"),
  key("good", "complete"),
  key("open", "not vouched for"),
  key("bad", "gap"),
  key("warn", "blind"),
  key("accepted", "accepted"),
);

/** @param {Status} latest */
export function showTimelines(latest) {
  status = latest;
  draw();
}

/**
 * @param {Report} report
 * @returns {Loss[]} the latest first
 */
function losses(report) {
  /** @type {(kind: string, tone: string, accepted: boolean, from?: string | null, to?: string | null) => Loss} */
  const loss = (kind, tone, accepted, from, to) => {
    const [a, b] = [Date.parse(from ?? ""), Date.parse(to ?? "")];
    return { kind, tone: accepted ? "accepted" : tone, text: "", from: Math.min(a, b), to: Math.max(a, b) };
  };
  /** @type {Record<string, string>} */
  const backfill = { requested: "; backfill is requested", unavailable: "; the venue does not have them" };
  return [
    ...report.gaps.map((gap) => ({
      ...loss("gap", "bad", gap.accepted, gap.from, gap.to),
      table: gap.table,
      text: `${gap.key}: ${gap.first}${gap.first === gap.last ? " is" : ` to ${gap.last} are`} missing${backfill[gap.backfill ?? ""] ?? ""}`,
    })),
    ...report.unknown.map((gap) => ({
      ...loss("unknown", "bad", gap.accepted, gap.from, gap.to),
      table: gap.table,
      text: `${gap.key}: the count went from ${gap.first} back to ${gap.last}`,
    })),
    ...report.blind.map(({ feed, from, to, ongoing, accepted }) => ({
      ...loss("blind", "warn", accepted, from, to),
      feed,
      text: `not captured for ${seconds((Date.parse(to) - Date.parse(from)) / 1000)}${ongoing ? ", and still not" : ""}`,
    })),
    ...report.skipped.map(({ feed, first, last, from, to, accepted }) => ({
      ...loss("skipped", "bad", accepted, from ?? to, to),
      feed,
      text: `the counterparty did not resend messages ${first} to ${last ?? "its reset"}`,
    })),
    ...report.never_captured.map((feed) => ({ ...loss("blind", "warn", false), feed, text: "never captured" })),
    ...report.overruns.map(({ feed, partition, first, last, accepted }) => ({
      ...loss("overrun", "bad", accepted),
      feed,
      text: `retention deleted offsets ${first} to ${last} of partition ${partition} unread`,
    })),
    ...report.behind.map(({ feed, messages }) => ({
      ...loss("behind", "open", false),
      feed,
      text: `${counted(messages, "message")} in Kafka and not yet stored`,
    })),
  ].sort((a, b) => (b.to || Number.MAX_VALUE) - (a.to || Number.MAX_VALUE));
}

/**
 * What waits in Kafka is late, and not lost.
 * @param {Loss} one
 */
function isOpen(one) {
  return one.tone !== "accepted" && one.kind !== "behind";
}

function draw() {
  if (!answer || !status) return;
  const { feeds, tables, time_ms: to } = status;
  const all = losses(answer.report);
  const vouched = answer.report.tables_complete_through;
  const starts = [...feeds.map((feed) => feed.log_start_ms ?? to), ...all.map((one) => one.from || to)];
  const from = to - Math.max(30_000, windowMs === Infinity ? to - Math.min(...starts) : windowMs);
  /** @param {number} at */
  const percent = (at) => Math.max(0, Math.min(100, (100 * (at - from)) / (to - from)));
  /** @type {(tone: string, start: number, end: number, title: string) => HTMLElement | null} */
  const stretch = (tone, start, end, title) => {
    if (!(start <= end && end >= from && start <= to)) return null;
    const element = Object.assign(html("i", tone), { title });
    Object.assign(element.style, { left: `${percent(start)}%`, width: `${percent(end) - percent(start)}%` });
    return element;
  };

  /** @param {Table} table */
  const timeline = (table) => {
    // A table with no feed of its own is filled by a step, from any feed.
    const own = feeds.filter((feed) => table.feeds.length === 0 || table.feeds.includes(feed.name));
    const start = Math.min(...own.map((feed) => feed.log_start_ms ?? Infinity));
    const found = all.filter((one) => one.table === table.name || own.some((feed) => feed.name === one.feed));
    const open = found.filter(isOpen).length;
    // The short gaps go on top of the blind time that caused them.
    const marks = found.toSorted((a, b) => Number(a.kind !== "blind") - Number(b.kind !== "blind"));
    const track = html(
      "div",
      "track",
      stretch("open", start, to, "not vouched for"),
      stretch("good", start, Date.parse(vouched[table.name] ?? ""), "complete"),
      ...marks.map((one) => stretch(`mark ${one.tone}`, one.from, one.to, `${one.kind}: ${one.text}`)),
    );
    const verdict = html("span", open > 0 ? "bad" : "detail", open > 0 ? counted(open, "finding") : "no open loss");
    return html("div", "timeline", html("b", "", table.name), track, verdict);
  };
  const ticks = timeTicks(from, to, (find("#timelines").clientWidth - 200) / 100).map(({ at, label }) => {
    const tick = html("span", "", label);
    tick.style.left = `${percent(at)}%`;
    return tick;
  });
  update(find("#timelines"), [...tables.map(timeline), html("div", "timeline", html("b"), html("div", "axis", ...ticks))]);
}

/** @param {Answer} latest */
function list({ report, left_out: leftOut, checked }) {
  const all = losses(report);
  const rows = all.map(({ kind, tone, table, feed, text, from }) => {
    const label = html("span", `tag ${tone}`, tone === "accepted" ? `${kind}, accepted` : kind);
    const time = html("time", "", Number.isNaN(from) ? "" : moment(from));
    return html("p", "loss", time, label, html("b", "", table ?? feed ?? ""), html("span", "", text));
  });
  if (leftOut > 0) rows.push(html("p", "detail", `and ${amount(leftOut)} more: feedlog verify lists them all`));
  update(find("#losses"), rows);

  const open = all.filter(isOpen).length + leftOut + Number(report.dead_letters > 0);
  const through = report.complete_through && moment(Date.parse(report.complete_through));
  const asOf = through ? `complete through ${through}` : `checked ${moment(Date.parse(checked))}`;
  if (report.complete) showTile("Completeness", "Complete", `through ${through}`, "good");
  else if (open === 0) showTile("Completeness", "Catching up", asOf, "warn");
  else showTile("Completeness", counted(open, "finding"), asOf, "bad");
}

repeat(
  3000,
  async () => {
    answer = /** @type {Answer} */ (await ask("completeness"));
    list(answer);
    draw();
  },
  (problem) => {
    reportIn("#completeness")(problem);
    if (problem) showTile("Completeness", "Unknown", "it cannot be checked now", "warn");
  },
);
