// Figures as people read them. Times are in UTC, like everything that feedlog prints.

export const NOTHING = "–";

/** @param {number} value */
export function amount(value) {
  if (value >= 1e9) return `${(value / 1e9).toFixed(2)}G`;
  if (value >= 1e6) return `${(value / 1e6).toFixed(2)}M`;
  if (value >= 1e5) return `${(value / 1e3).toFixed(0)}k`;
  return value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function seconds(value) {
  if (value >= 172800) return `${round(value / 86400)} d`;
  if (value >= 7200) return `${round(value / 3600)} h`;
  if (value >= 120) return `${round(value / 60)} min`;
  return value >= 1 ? `${round(value)} s` : `${round(value * 1000)} ms`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${round(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} value */
function round(value) {
  return Number(value.toFixed(value < 10 ? 1 : 0));
}

/** @param {number} ms since 1970 */
export function dateAndTime(ms) {
  return new Date(ms).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * The time of day, after the date if that is not today's.
 * @param {number} ms since 1970
 */
export function moment(ms) {
  const text = dateAndTime(ms);
  return text.slice(0, 10) === dateAndTime(Date.now()).slice(0, 10) ? text.slice(11) : text;
}
