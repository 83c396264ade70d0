// A line chart in SVG that fits its box, with a read-out under the pointer.

import { fill, html, key, svg } from "./dom.js";
import { dateAndTime } from "./format.js";

/**
 * @typedef {{ x: number, y: number | null, low?: number, high?: number, text?: string }} Dot
 *   A line breaks where `y` is null. `low` and `high` give it a band, and `text` is the exact value.
 * @typedef {{ name: string, tone: string, area?: boolean, dots: Dot[] }} Line
 * @typedef {{
 *   lines: Line[], from: number, to: number, timed: boolean, scale: "zero" | "fit" | "log",
 *   spell: (value: number) => string, empty: string,
 * }} Figure
 */

const TOP = 10;
const BOTTOM = 22;
const CHARACTER_PX = 6.8;
const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
].sort((a, b) => a - b);

export class Chart {
  /** @type {Figure | null} */
  #figure = null;
  /** @type {number | null} */
  #pointer = null;
  #box;

  /** @param {HTMLElement} box */
  constructor(box) {
    this.#box = box;
    new ResizeObserver(() => this.#draw()).observe(box);
    box.onpointermove = (event) => this.#point(event.clientX - box.getBoundingClientRect().left);
    box.onpointerleave = () => this.#point(null);
  }

  /** @param {Figure} figure */
  show(figure) {
    this.#figure = figure;
    this.#draw();
  }

  /** @param {number | null} pointer */
  #point(pointer) {
    this.#pointer = pointer;
    this.#draw();
  }

  #draw() {
    if (!this.#figure) return;
    const { lines, from, to, timed, scale, spell, empty } = this.#figure;
    const values = lines.flatMap((line) => line.dots).flatMap((dot) => [dot.y, dot.low, dot.high]);
    const known = values.filter((value) => typeof value === "number");
    if (known.length === 0) return fill(this.#box, html("p", "empty", empty));

    const { clientWidth: width, clientHeight: height } = this.#box;
    const [low, high] = [scale === "zero" ? 0 : Math.min(...known), Math.max(...known)];
    const levels = scale === "log" ? powers(low, high) : valueTicks(low, high, height / 40);
    const warp = scale === "log" ? (/** @type {number} */ value) => Math.log10(Math.max(value, levels[0])) : Number;
    const [floor, ceiling, bottom] = [warp(levels[0]), warp(levels[levels.length - 1]), height - BOTTOM];
    const right = width - 12 - CHARACTER_PX * Math.max(6, ...levels.map((level) => spell(level).length));
    /** @param {number} at */
    const x = (at) => (right * (at - from)) / Math.max(to - from, 1);
    /** @param {number} value */
    const y = (value) => bottom - ((bottom - TOP) * (warp(value) - floor)) / (ceiling - floor);

    const grid = levels.flatMap((level) => [
      svg("line", { class: "grid", x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: right + 8, y: y(level) + 4 }, spell(level)),
    ]);
    const marks = (timed ? timeTicks(from, to, right / 90) : [])
      .filter(({ at }) => x(at) > 28 && x(at) < right - 20)
      .map(({ at, label }) => svg("text", { x: x(at), y: height - 5, "text-anchor": "middle" }, label));
    const paths = lines.flatMap((line) => shapes(line, x, y, bottom));
    const picture = svg("svg", { width, height, role: "img", "aria-label": lines.map((line) => line.name).join(", ") });
    fill(picture, ...grid, ...marks, ...paths);
    fill(this.#box, picture);

    const pointer = this.#pointer;
    if (pointer === null || pointer > right) return;
    const nearest = lines[0].dots.reduce((a, b) => (Math.abs(x(a.x) - pointer) < Math.abs(x(b.x) - pointer) ? a : b));
    picture.append(svg("line", { class: "cursor", x1: x(nearest.x), x2: x(nearest.x), y1: TOP, y2: bottom }));
    const rows = lines.map(({ name, tone, dots }) => {
      const dot = dots.find((own) => own.x === nearest.x);
      return dot && dot.y !== null ? key(tone, `${name} ${dot.text ?? spell(dot.y)}`) : null;
    });
    const place = timed ? dateAndTime(nearest.x) : `row ${nearest.x + 1}`;
    this.#box.append(html("div", pointer > right / 2 ? "readout" : "readout right", html("b", "", place), ...rows));
  }
}

/**
 * @param {Line} line
 * @param {(at: number) => number} x
 * @param {(value: number) => number} y
 * @param {number} bottom
 */
function shapes({ dots, tone, area }, x, y, bottom) {
  /** @type {(Dot & { y: number })[][]} */
  const runs = [[]];
  for (const dot of dots) {
    if (dot.y === null) runs.push([]);
    else runs[runs.length - 1].push({ ...dot, y: dot.y });
  }
  /** @type {(at: number, value: number) => string} */
  const place = (at, value) => `${x(at).toFixed(1)},${y(value).toFixed(1)}`;
  return runs.flatMap((run, index) => {
    if (run.length === 0) return [];
    const [first, last] = [run[0], run[run.length - 1]];
    const trace = run.map((dot) => place(dot.x, dot.y)).join(" ");
    const highs = run.map((dot) => place(dot.x, dot.high ?? dot.y));
    const lows = run.map((dot) => place(dot.x, dot.low ?? dot.y)).reverse();
    const isMarked = run.length === 1 || index === runs.length - 1;
    return [
      area ? svg("polygon", { class: `area ${tone}`, points: `${x(first.x)},${bottom} ${trace} ${x(last.x)},${bottom}` }) : null,
      svg("polygon", { class: `band ${tone}`, points: [...highs, ...lows].join(" ") }),
      svg("polyline", { class: `line ${tone}`, points: trace }),
      isMarked ? svg("circle", { class: `end ${tone}`, cx: x(last.x), cy: y(last.y), r: 2.5 }) : null,
    ];
  });
}

/** @param {number} least */
function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * ([1, 2, 5].find((factor) => unit * factor >= least) ?? 10);
}

/**
 * Round values, at least two, that reach from `low` to `high`.
 * @param {number} low
 * @param {number} high
 * @param {number} about how many
 */
function valueTicks(low, high, about) {
  // Below this share of the values, floats no longer tell two ticks apart.
  const extent = Math.max(high - low, Math.abs(high) * 1e-9) || 1;
  const step = roundStep(extent / Math.max(2, about));
  const first = Math.floor(low / step);
  const count = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: count + 1 }, (_, index) => Number(((first + index) * step).toPrecision(13)));
}

/**
 * Powers of ten, at least two and from a thousandth on, that reach from `low` to `high`.
 * @param {number} low
 * @param {number} high
 */
function powers(low, high) {
  const first = Math.max(-3, Math.floor(Math.log10(low)));
  const count = Math.max(1, Math.ceil(Math.log10(high)) - first);
  return Array.from({ length: count + 1 }, (_, index) => 10 ** (first + index));
}

/**
 * Round times between `from` and `to`, with their labels.
 * @param {number} from
 * @param {number} to
 * @param {number} about how many
 */
export function timeTicks(from, to, about) {
  const least = (to - from) / Math.max(1, about);
  const step = TIME_STEPS.find((known) => known >= least) ?? DAY * roundStep(Math.max(1, least / DAY));
  const ticks = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) {
    const text = dateAndTime(at);
    ticks.push({ at, label: at % DAY === 0 ? text.slice(0, 10) : text.slice(11, step < MINUTE ? 19 : 16) });
  }
  return ticks;
}
