// A chart of any stored number column, beside the latest value of each key.

import { ask, repeat, reportIn } from "./api.js";
import { Chart } from "./chart.js";
import { button, choice, fill, find, html } from "./dom.js";
import { NOTHING } from "./format.js";

/**
 * @typedef {{ name: string, columns: string[], timed: boolean }} Chartable
 * @typedef {{ key: string[], values: string[] }} Quote
 * @typedef {{ at: number, low: number, high: number, last: string }} Bin
 */

/** Only the end of the chart is read again each time. The whole of it is, this often, for rows that came late. */
const RELOAD_MS = 60_000;
const OVERLAP_MS = 5000;

const tableChoice = find("#market-table", HTMLSelectElement);
const columnChoice = find("#market-column", HTMLSelectElement);
const chart = new Chart(find("#market-chart"));

/** @type {Chartable[] | null} */
let tables = null;
/** @type {number | null} */
let windowMs = 300_000;
/** The chosen key, in JSON. */
let chosenKey = "";
/** @type {{ of: string, at: number, bins: Bin[], cut: boolean }} */
let loaded = { of: "", at: 0, bins: [], cut: false };
/** @type {Map<string, { row: HTMLButtonElement, figure: HTMLElement }>} */
let rows = new Map();

const selection = () => JSON.stringify([tableChoice.value, columnChoice.value, chosenKey, windowMs]);

function offerColumns() {
  const { columns = [], timed = false } = tables?.[tableChoice.selectedIndex] ?? {};
  fill(columnChoice, ...columns.map((name) => new Option(name, name, false, name === "price")));
  find("#market-window").hidden = !timed;
  rows = new Map();
}

/**
 * @param {Quote[]} quotes
 * @param {boolean} more
 */
function showKeys(quotes, more) {
  const keys = quotes.map((quote) => JSON.stringify(quote.key));
  if (!keys.includes(chosenKey)) chosenKey = keys[0] ?? "";
  if (keys.length === 0 || keys.join() !== [...rows.keys()].join()) {
    rows = new Map(
      quotes.map((quote, index) => {
        const figure = html("span", "figure");
        const row = button("", "", () => {
          chosenKey = keys[index];
          hurry();
        });
        fill(row, html("b", "", quote.key.join(" ") || tableChoice.value), figure);
        return [keys[index], { row, figure }];
      }),
    );
    const note = more && html("p", "detail", `The first ${quotes.length} keys.`);
    fill(find("#market-keys"), ...[...rows.values()].map(({ row }) => row), note);
  }
  [...rows.values()].forEach(({ row, figure }, index) => {
    const [before, now] = [figure.textContent, quotes[index].values[columnChoice.selectedIndex] || NOTHING];
    if (before && before !== now) figure.className = `figure ${Number(now) < Number(before) ? "bad" : "good"}`;
    figure.textContent = now;
    row.ariaPressed = String(keys[index] === chosenKey);
  });
}

/** @param {Chartable} table */
async function load(table) {
  const of = selection();
  const isKnown = loaded.of === of && Date.now() - loaded.at < RELOAD_MS;
  const end = loaded.bins.at(-1)?.at ?? 0;
  // Without a window the bins have no fixed width, so nothing can be added to them.
  const canExtend = table.timed && windowMs !== null;
  if (isKnown && !canExtend) return;
  const since = isKnown ? (loaded.bins.findLast((bin) => bin.at <= end - OVERLAP_MS)?.at ?? null) : null;
  const query = { table: table.name, column: columnChoice.value, key: chosenKey, window: windowMs, since };
  const { bins, cut } = /** @type {{ bins: Bin[], cut: boolean }} */ (await ask("series", { query }));
  if (since === null) loaded = { of, at: Date.now(), bins, cut };
  else loaded.bins = [...loaded.bins.filter((bin) => bin.at < since), ...bins];
  const oldest = (loaded.bins.at(-1)?.at ?? 0) - (canExtend ? (windowMs ?? 0) : Infinity);
  loaded.bins = loaded.bins.filter((bin) => bin.at >= oldest);
}

/**
 * @param {Bin[]} bins
 * @param {boolean} timed
 * @param {string} empty
 */
function draw(bins, timed, empty) {
  const dots = bins.map(({ at, low, high, last }) => ({ x: at, y: Number(last), low, high, text: last }));
  const [first, last] = [dots[0], dots.at(-1)];
  const change = last ? (100 * (last.y - first.y)) / Math.abs(first.y) : NaN;
  chart.show({
    lines: [{ name: columnChoice.value, tone: "green", area: true, dots }],
    from: first?.x ?? 0,
    to: last?.x ?? 0,
    timed,
    scale: "fit",
    spell: (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 13 }),
    empty,
  });
  // The chart was read after the list, so it may know a later value.
  const listed = rows.get(chosenKey)?.figure;
  if (listed && last && timed && windowMs !== null) listed.textContent = last.text;
  fill(
    find("#market-quote"),
    html("b", "", last ? JSON.parse(chosenKey).join(" ") : ""),
    html("span", "figure", last?.text ?? ""),
    Number.isFinite(change) && html("span", change < 0 ? "bad" : "good", `${change < 0 ? "" : "+"}${change.toFixed(2)}%`),
    loaded.cut && html("span", "detail", "only the latest rows of this time"),
  );
}

async function refresh() {
  if (!tables) {
    tables = /** @type {Chartable[]} */ (await ask("tables"));
    fill(tableChoice, ...tables.map(({ name }) => new Option(name, name)));
    offerColumns();
  }
  const table = tables[tableChoice.selectedIndex];
  if (!table) return draw([], false, "No table has a number column.");
  const query = { table: table.name };
  const { keys, more } = /** @type {{ keys: Quote[], more: boolean }} */ (await ask("latest", { query }));
  if (table.name !== tableChoice.value) return;
  // Once a key is charted, the list waits for the chart, so that the two never show different values.
  if (loaded.of !== selection() || keys.length === 0) showKeys(keys, more);
  if (!chosenKey) return draw([], false, "The table has no rows yet.");
  await load(table);
  if (table.name !== tableChoice.value) return;
  showKeys(keys, more);
  if (loaded.of === selection()) draw(loaded.bins, table.timed, "The column has no values here.");
}

const hurry = repeat(1000, refresh, reportIn("#market"));
tableChoice.onchange = () => {
  offerColumns();
  hurry();
};
columnChoice.onchange = () => {
  rows = new Map();
  hurry();
};
/** @type {[string, number | null][]} */
const windows = [["1m", 60_000], ["5m", 300_000], ["1h", 3_600_000], ["24h", 86_400_000], ["All", null]];
choice(find("#market-window"), windows, windowMs, (chosen) => {
  windowMs = chosen;
  hurry();
});
