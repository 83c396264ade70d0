// The controls of `feedlog tune`. The server checks every value; a pause that costs something asks first.

import { ask, cause, repeat, reportIn } from "./api.js";
import { button, fill, find, html } from "./dom.js";

/** @import { Instance } from "./api.js" */
/**
 * @typedef {{ knob: string, feed: string | null, instance: string | null, value: string }} Setting
 * @typedef {{
 *   knob: string, help: string, range: string, feed: string | null, value: string, tuned: Setting[],
 *   cost: string | null,
 * }} Control
 */

const scope = find("#tuning-scope", HTMLSelectElement);
const form = find("#tuning-form", HTMLFormElement);
const instance = () => scope.value || null;
const edited = () => [...form.querySelectorAll("input")].filter((input) => input.value !== input.defaultValue);

/** The scope and answer that are drawn, in JSON. */
let shown = "";

/** @param {Instance[]} instances */
export function offerInstances(instances) {
  const names = new Set(instances.map((one) => one.name));
  for (const option of [...scope.options].slice(1)) {
    if (!names.delete(option.value) && !option.selected) option.remove();
  }
  scope.append(...[...names].map((name) => new Option(name, name)));
}

/**
 * @param {object} change
 * @param {string} done what to say if it is taken
 * @param {HTMLInputElement[]} sent
 */
async function send(change, done, sent = []) {
  const outcome = Object.assign(find("#tuning-outcome"), { textContent: "Sending…", className: "detail" });
  try {
    await ask("tuning", { body: change });
    for (const input of sent) input.defaultValue = input.value;
    Object.assign(outcome, { textContent: done, className: "good" });
    shown = "";
  } catch (error) {
    Object.assign(outcome, { textContent: cause(error), className: "bad" });
  }
  hurry();
}

/**
 * The settings of other instances, which this view's value does not show.
 * @param {Control} control
 */
function elsewhere({ tuned }) {
  const others = tuned.filter((setting) => setting.instance !== null && setting.instance !== instance());
  return others.map((setting) => `; ${setting.value} on ${setting.instance}`).join("");
}

/**
 * @param {Control} control
 * @param {boolean} readOnly
 */
function knob(control, readOnly) {
  const { knob: name, value, help, range, tuned } = control;
  const isTuned = tuned.some((setting) => setting.instance === instance());
  const input = Object.assign(html("input", isTuned ? "tuned" : ""), { name, defaultValue: value, title: range });
  Object.assign(input, { id: `knob-${name}`, disabled: readOnly, spellcheck: false, autocomplete: "off" });
  const reset = button("Reset", "quiet", () => void send({ reset: { knob: name, instance: instance() } }, `${name} is reset.`));
  reset.ariaLabel = `Reset ${name}`;
  const label = Object.assign(html("label", "", name), { htmlFor: input.id });
  const meaning = html("span", "detail", help + elsewhere(control));
  return html("div", "knob", label, input, meaning, isTuned && !readOnly && reset);
}

/**
 * @param {Control} control
 * @param {boolean} readOnly
 */
function pauseSwitch(control, readOnly) {
  const { knob: name, feed, value, cost } = control;
  const isPaused = value === "paused";
  const verb = isPaused ? "Resume" : "Pause";
  const toggle = button(verb, "", async () => {
    if (!isPaused && cost && !(await confirmed(`Pause the ${name} of ${feed}?`, cost))) return;
    const setting = { knob: name, feed, instance: instance(), value: isPaused ? "running" : "paused" };
    await send({ set: [setting] }, `The ${name} of ${feed} is ${setting.value}.`);
  });
  Object.assign(toggle, { disabled: readOnly, ariaLabel: `${verb} ${name} of ${feed}` });
  const state = html("span", "detail", `${name} ${value}${elsewhere(control)}`);
  return html("div", "switch", html("i", `dot ${isPaused ? "warn" : "good"}`), html("b", "", feed), state, toggle);
}

/**
 * @param {string} question
 * @param {string} cost
 */
async function confirmed(question, cost) {
  const dialog = find("#confirm", HTMLDialogElement);
  find("#confirm-title").textContent = question;
  find("#confirm-cost").textContent = `${cost}.`;
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  return dialog.returnValue === "yes";
}

async function refresh() {
  const asked = instance();
  const answer = await ask("tuning", { query: { instance: asked } });
  const { controls, read_only: readOnly } = /** @type {{ controls: Control[], read_only: boolean }} */ (answer);
  const latest = JSON.stringify([asked, answer]);
  if (asked !== instance() || shown === latest) return;
  shown = latest;
  // What someone is typing outlives another's change.
  const typed = new Map(edited().map((input) => [input.name, input.value]));
  fill(find("#knobs"), ...controls.filter((one) => one.feed === null).map((one) => knob(one, readOnly)));
  for (const input of form.querySelectorAll("input")) input.value = typed.get(input.name) ?? input.value;
  fill(find("#switches"), ...controls.filter((one) => one.feed !== null).map((one) => pauseSwitch(one, readOnly)));
  find("#tuning-apply").hidden = readOnly;
}

const hurry = repeat(3000, refresh, reportIn("#tuning"));
scope.onchange = () => {
  form.reset();
  hurry();
};
form.onsubmit = (event) => {
  event.preventDefault();
  const set = edited().map(({ name, value }) => ({ knob: name, instance: instance(), value: value.trim() }));
  if (set.length > 0) void send({ set }, "Applied.", edited());
};
