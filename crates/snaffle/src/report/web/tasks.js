// Tasks won and lost, each a link to its episode beside the one that it was compared with.

import { atBlame, link } from "report/address.js";
import { barChart } from "report/charts/bars.js";
import { report } from "report/data.js";
import { figure, h, joined, toned } from "report/dom.js";
import { counted } from "report/words.js";

/**
 * Where each side's episodes are. An earlier run is preferred to a later one in the list.
 * @typedef {{ before: Run[], after: Run[] }} Sides
 */

const MOST_UNFOLDED = 12;

/**
 * @param {{ env: string, model: string }} setting
 * @param {string | null} harness
 */
export function runsOf({ env, model }, harness) {
  return report.runs.filter((run) => run.env === env && run.model === model && run.harness === harness);
}

/**
 * Of several trials of a task, the best or the worst is the one that shows why it counts as won or lost.
 * @param {Run[]} runs
 * @param {string} task
 * @param {boolean} wantsBest
 */
function episodeOf(runs, task, wantsBest) {
  const played = runs.flatMap((run) => run.episodes.filter((episode) => episode.task === task && !episode.error));
  const trials = played.filter((episode) => episode.run.harness === played[0].run.harness);
  trials.sort((first, second) => (first.reward ?? 0) - (second.reward ?? 0));
  return wantsBest ? trials.at(-1) : trials[0];
}

/**
 * @param {string[]} tasks
 * @param {Sides} sides
 * @param {"won" | "lost"} change
 */
export function taskLinks(tasks, sides, change) {
  const links = tasks.map((task) => {
    const after = episodeOf(sides.after, task, change === "won");
    const before = episodeOf(sides.before, task, change === "lost");
    if (!after) return task;
    return link(task, "episode", { ...atBlame(after, after.blames[0]), beside: before?.id });
  });
  return joined(links);
}

/**
 * @param {Paired} paired
 * @param {Sides} sides
 */
export function wonAndLost(paired, sides) {
  const { won, lost, tasks } = paired;
  const rows = [
    { label: "won", colour: "gain", count: won.length },
    { label: "lost", colour: "loss", count: lost.length },
    { label: "unchanged", colour: "before", count: tasks - won.length - lost.length },
  ];
  return figure(
    "Tasks won and lost",
    `Of ${counted(tasks, "task")}, those that earn more reward than before, and less.`,
    barChart(rows.map((bar) => ({ label: bar.label, bars: [bar] }))),
    taskList(lost, sides, "lost"),
    taskList(won, sides, "won"),
  );
}

/**
 * @param {string[]} tasks
 * @param {Sides} sides
 * @param {"won" | "lost"} change
 */
function taskList(tasks, sides, change) {
  if (!tasks.length) return null;
  const title = change === "won" ? toned("gain", "Won") : toned("loss", "Lost");
  const links = taskLinks(tasks, sides, change);
  if (tasks.length <= MOST_UNFOLDED) return h("p", { "data-change": change }, title, ": ", links);
  return h("details", { "data-change": change }, h("summary", {}, title, `: ${counted(tasks.length, "task")}`), links);
}
