// Starts the panels, and hands the live figures to those that show them.

import { ask, repeat } from "./api.js";
import { showTimelines } from "./completeness.js";
import { find, html, update } from "./dom.js";
import { dateAndTime } from "./format.js";
import "./letters.js";
import "./market.js";
import { showOverview } from "./overview.js";
import { showPipeline } from "./pipeline.js";
import { offerInstances } from "./tuning.js";

/** @import { Picture, Point, Status } from "./api.js" */

const HISTORY_MS = 300_000;

/** @type {Point[]} */
let history = [];
/** @type {Status | null} */
let status = null;

async function refresh() {
  const query = { since: history.at(-1)?.time_ms ?? null };
  const picture = /** @type {Picture} */ (await ask("live", { query, patienceMs: 5000 }));
  status = picture.status;
  if (status) {
    const oldest = status.time_ms - HISTORY_MS;
    history = [...history, ...picture.history].filter((point) => point.time_ms >= oldest);
    showOverview(status, history);
    showPipeline(status);
    showTimelines(status);
    offerInstances(status.instances);
  }
  if (picture.error) throw new Error(picture.error);
}

/**
 * A screen that is left alone must never show old figures as if they were live.
 * @param {string} problem
 */
function showState(problem) {
  const troubles = problem ? [`These figures are out of date: ${problem}`] : (status?.troubles ?? []);
  const isPaused = status?.feeds.some((feed) => feed.capture_paused || feed.processing_paused);
  let [label, tone] = status ? ["Live", "good"] : ["Connecting", ""];
  if (isPaused) [label, tone] = ["Paused", "warn"];
  if (troubles.length > 0) [label, tone] = [problem ? "Out of date" : "Trouble", "bad"];
  Object.assign(find("#state"), { textContent: label, className: `pill ${tone}` });
  update(find("#troubles"), troubles.map((trouble) => html("li", "", trouble)));
  find("main").classList.toggle("stale", problem !== "");
  find("#pipeline-name").textContent = status?.pipeline ?? "";
  document.title = [tone === "bad" && label, status?.pipeline, "feedlog"].filter(Boolean).join(" · ");
}

repeat(1000, refresh, showState);
setInterval(() => (find("#clock").textContent = `${dateAndTime(Date.now())} UTC`), 250);
