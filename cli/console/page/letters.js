// The dead letters that are waiting, with their reasons and messages.

import { ask, repeat, reportIn } from "./api.js";
import { fill, find, html } from "./dom.js";
import { NOTHING, amount, bytes, moment } from "./format.js";
import { showTile } from "./overview.js";

/**
 * @typedef {{
 *   id: string, received: string, feed: string, table: string | null, column: string | null, kind: string,
 *   reason: string, message: string, size_bytes: number,
 * }} Letter
 * @typedef {{ count: number, kinds: Record<string, number>, newest: Letter[] }} Answer
 */

/** The last answer, in JSON. The list is left alone while that holds, so that its text can be selected. */
let shown = "";

/**
 * Sets what stands between backticks as code.
 * @param {string} text
 */
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? html("code", "", part) : part));
}

/** @param {Letter} letter */
function entry({ id, received, feed, table, column, kind, reason, message, size_bytes: size }) {
  const place = [feed, table, column].filter(Boolean).join(" › ");
  const time = html("time", "", moment(Date.parse(received)));
  const facts = html("span", "detail", `${bytes(size)} · ${id.slice(0, 12)}`);
  const title = html("header", "", time, html("span", "tag bad", kind), html("b", "", place), facts);
  return html("article", "letter", title, html("p", "", ...prose(reason)), html("pre", "", message));
}

async function refresh() {
  const answer = /** @type {Answer} */ (await ask("dead-letters"));
  const { count, kinds, newest } = answer;
  const latest = newest[0] && `latest ${moment(Date.parse(newest[0].received))}`;
  showTile("Dead letters", amount(count), latest ?? "none waiting", count > 0 ? "bad" : "");
  if (shown === JSON.stringify(answer)) return;
  shown = JSON.stringify(answer);
  fill(find("#letter-kinds"), ...Object.entries(kinds).map(([kind, own]) => html("span", "", `${amount(own)} ${kind}`)));
  const rest = count > newest.length ? `These are the newest ${newest.length}. ` : "";
  const note = count > 0 ? `${rest}\`feedlog dlq\` shows, redrives and drops them.` : "No message has been rejected.";
  fill(find("#letter-list"), ...newest.map(entry), html("p", count > 0 ? "detail" : "empty", ...prose(note)));
}

repeat(3000, refresh, (problem) => {
  reportIn("#letters")(problem);
  if (problem) showTile("Dead letters", NOTHING, "they cannot be read now", "warn");
});
