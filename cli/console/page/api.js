// Talks to the console's server, and describes what it answers.

import { find } from "./dom.js";

/**
 * @typedef {{ p50_seconds: number, p99_seconds: number }} Latency
 * @typedef {{
 *   received: number, received_per_second: number, appended_per_second: number, consumed_per_second: number,
 *   connections: number, reconnections: number, spool_bytes: number, lag_messages: number, lag_seconds: number,
 *   latency: Latency | null,
 * }} Flow
 * @typedef {Flow & {
 *   name: string, kind: string, silent_seconds: number | null, log_start_ms: number | null,
 *   capture_paused: boolean, processing_paused: boolean,
 *   partitions: { partition: number, lag_messages: number, lag_seconds: number }[],
 * }} Feed
 * @typedef {{
 *   name: string, feeds: string[], stored: number, stored_per_second: number, open_gaps: number | null,
 * }} Table
 * @typedef {{
 *   partitions: number, workers: number, largest_workers: number, active_tasks: number, completed_tasks: number,
 *   total_tasks: number, queue_bytes: number, queue_capacity_bytes: number, largest_queue_bytes: number,
 * }} Pool
 * @typedef {{
 *   name: string, component: string, uptime_seconds: number, silent: boolean, troubles: string[],
 *   messages_per_second: number, pool: Pool | null,
 * }} Instance
 * @typedef {Flow & {
 *   pipeline: string, time_ms: number, troubles: string[], stored_per_second: number, spool_capacity_bytes: number,
 *   feeds: Feed[], tables: Table[], instances: Instance[],
 * }} Status
 * @typedef {{
 *   time_ms: number, received_per_second: number | null, stored_per_second: number | null, latency: Latency | null,
 * }} Point
 * @typedef {{ status: Status | null, history: Point[], error: string | null }} Picture
 */

const PATIENCE_MS = 60_000;
const TOKEN = "feedlog-token";

/**
 * Gets `api/PATH`, or posts `body` to it. A refusal becomes an error with the server's words.
 * @param {string} path
 * @param {{ query?: Record<string, string | number | null>, body?: object, patienceMs?: number }} options
 * @returns {Promise<unknown>}
 */
export async function ask(path, { query = {}, body, patienceMs = PATIENCE_MS } = {}) {
  const given = Object.entries(query).flatMap(([name, value]) => (value === null ? [] : [[name, String(value)]]));
  for (;;) {
    // It is sent in a header and never in a cookie, which the browser would add to other pages' requests too.
    const token = sessionStorage.getItem(TOKEN);
    const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
      method: body ? "POST" : "GET",
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(patienceMs),
    }).catch(() => Promise.reject(new Error("the console's server does not answer")));
    if (response.ok) return response.json();
    if (response.status !== 401) throw new Error(await response.text());
    if (token === sessionStorage.getItem(TOKEN)) await signIn(token !== null);
  }
}

/** @param {boolean} again */
async function signIn(again) {
  const dialog = find("#sign-in", HTMLDialogElement);
  const input = find("#token", HTMLInputElement);
  if (!dialog.open) {
    find("#sign-in-outcome").textContent = again ? "That is not the token." : "";
    input.value = "";
    dialog.showModal();
  }
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  if (input.validity.valid) sessionStorage.setItem(TOKEN, input.value);
}

/** @param {unknown} error */
export function cause(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * Runs `work` again and again, never twice at once, and not while the page is hidden.
 * @param {number} pauseMs
 * @param {() => Promise<void>} work
 * @param {(problem: string) => void} report is told why a round failed, or "" after one that did not
 * @returns {() => void} starts the next round without the pause
 */
export function repeat(pauseMs, work, report) {
  let hurried = false;
  let wake = () => {};
  const hurry = () => {
    hurried = true;
    wake();
  };
  document.addEventListener("visibilitychange", hurry);
  void (async () => {
    for (;;) {
      hurried = false;
      if (!document.hidden) report(await work().then(() => "", cause));
      if (hurried) continue;
      await new Promise((done) => {
        wake = () => done(null);
        setTimeout(done, pauseMs);
      });
    }
  })();
  return hurry;
}

/**
 * For `repeat`: shows a panel's problem in its header, and dims what it showed last.
 * @param {string} selector
 * @returns {(problem: string) => void}
 */
export function reportIn(selector) {
  return (problem) => {
    Object.assign(find(`${selector} .problem`), { textContent: problem, title: problem });
    find(selector).classList.toggle("stale", problem !== "");
  };
}
