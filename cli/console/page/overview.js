// The headline figures, and the charts of throughput and latency.

import { Chart } from "./chart.js";
import { fill, find, html, key } from "./dom.js";
import { NOTHING, amount, bytes, counted, seconds } from "./format.js";

/** @import { Point, Status } from "./api.js" */

/** Lag beyond this is a backlog, and no longer the commit interval. */
export const BEHIND_SECONDS = 5;
const SHORTEST_CHART_MS = 30_000;

const tiles = new Map(
  ["Received", "Stored", "Latency p99", "Lag", "Spool", "Completeness", "Dead letters"].map((name) => [
    name,
    html("div", "tile", html("h3", "", name), html("p", "figure", NOTHING)),
  ]),
);
fill(find("#headline"), ...tiles.values());

const throughput = new Chart(find("#throughput"));
const latency = new Chart(find("#latency"));
fill(find("#throughput-legend"), key("blue", "received/s"), key("green", "stored/s"));
fill(find("#latency-legend"), key("violet", "p99"), key("blue", "p50"));

/**
 * @param {string} name
 * @param {string} figure
 * @param {string} detail
 * @param {string} tone
 */
export function showTile(name, figure, detail, tone = "") {
  const tile = tiles.get(name);
  if (tile) fill(tile, html("h3", "", name), html("p", `figure ${tone}`, figure), html("p", "detail", detail));
}

/**
 * @param {Status} status
 * @param {Point[]} history
 */
export function showOverview(status, history) {
  const { lag_seconds: behind, spool_bytes: spooled, latency: now } = status;
  const stored = status.tables.reduce((sum, table) => sum + table.stored, 0);
  showTile("Received", `${amount(status.received_per_second)}/s`, counted(status.received, "message"));
  showTile("Stored", `${amount(status.stored_per_second)}/s`, counted(stored, "row"));
  showTile("Latency p99", now ? seconds(now.p99_seconds) : NOTHING, now ? `median ${seconds(now.p50_seconds)}` : "nothing stored just now");
  showTile("Lag", amount(status.lag_messages), `${seconds(behind)} behind`, behind > BEHIND_SECONDS ? "warn" : "");
  showTile("Spool", bytes(spooled), `of ${bytes(status.spool_capacity_bytes)}`, spooled > 0 ? "warn" : "");

  const to = history.at(-1)?.time_ms ?? status.time_ms;
  const frame = { from: Math.min(history[0]?.time_ms ?? to, to - SHORTEST_CHART_MS), to, timed: true };
  /** @param {(point: Point) => number | null | undefined} figure */
  const dots = (figure) => history.map((point) => ({ x: point.time_ms, y: figure(point) ?? null }));
  throughput.show({
    ...frame,
    scale: "zero",
    spell: amount,
    empty: "No instance has reported in the last five minutes.",
    lines: [
      { name: "received/s", tone: "blue", area: true, dots: dots((point) => point.received_per_second) },
      { name: "stored/s", tone: "green", dots: dots((point) => point.stored_per_second) },
    ],
  });
  latency.show({
    ...frame,
    // One stall must not flatten five minutes of milliseconds.
    scale: "log",
    spell: seconds,
    empty: "Nothing was stored in the last five minutes.",
    lines: [
      { name: "p99", tone: "violet", area: true, dots: dots((point) => point.latency?.p99_seconds) },
      { name: "p50", tone: "blue", dots: dots((point) => point.latency?.p50_seconds) },
    ],
  });
}
