// An answer is a verdict on one harness against another, from an evolution, a comparison or a canary.

import { runList } from "report/address.js";
import { harnessName, modelName, report } from "report/data.js";
import { h, note } from "report/dom.js";
import { failureChart } from "report/failures.js";
import { runsOf, wonAndLost } from "report/tasks.js";
import { pairedTiles } from "report/tiles.js";
import { counted } from "report/words.js";

/** @typedef {import("report/tasks.js").Sides} Sides */

/**
 * @typedef {object} Answer
 * @property {string} subject What was tried against what.
 * @property {string} verdict
 * @property {Tone} tone
 * @property {string} meaning The rest of the sentence that the verdict begins.
 * @property {string} basis What the verdict rests on.
 * @property {number} lastEpisode The id of the newest episode behind it, which stands for its date.
 * @property {() => Child} tiles
 * @property {() => Child[]} charts
 */

/** @type {Record<string, string>} */
const DOUBTS = {
  unchanged: "the search kept no edit, so nothing has changed",
  worse: "the harness scores lower than its baseline",
  errors: "errors remain, and count against the harness",
  harm: "the harness's wrong writes outweigh its gain",
  too_few_tasks: "the harness is ahead, but that could be chance",
  not_ahead: "the harness is not ahead of its baseline",
};

/** @type {Record<string, { verdict: string, meaning: string }>} */
const COMPARISON_FAILURES = {
  worse: { verdict: "Worse", meaning: "the harness scores lower than its baseline, by more than chance" },
  more_wrong_writes: { verdict: "Harmful", meaning: "the harness makes more wrong writes, by more than chance" },
  too_little_ran: { verdict: "No result", meaning: "too few tasks were scored for a loss to show" },
};

/**
 * @param {Answer} answer
 * @param {"h1" | "h2"} level
 */
export function drawAnswer(answer, level) {
  return h(
    "section",
    { class: "answer" },
    h(level, {}, h("span", { class: answer.tone }, `${answer.verdict}:`), ` ${answer.meaning}`),
    note(`${answer.subject}. ${answer.basis}`),
    answer.tiles(),
    h("div", { class: "charts" }, answer.charts()),
  );
}

/** @param {Sides} sides */
function failuresBeforeAndAfter({ before, after }) {
  const earlier = { label: "before", colour: "before", filter: { run: runList(before) } };
  const later = { label: "after", colour: "after", filter: { run: runList(after) } };
  const isUnchanged = before.every((run) => after.includes(run));
  return failureChart({ run: runList([...new Set([...before, ...after])]) }, isUnchanged ? [later] : [earlier, later]);
}

/** @param {Run[]} runs */
function lastEpisodeOf(runs) {
  return Math.max(0, ...runs.map((run) => run.episodes.at(-1)?.id ?? 0));
}

/**
 * The runs that pass the test, or all of them if none does.
 * @param {Run[]} runs
 * @param {(run: Run) => boolean} test
 */
function preferring(runs, test) {
  return runs.some(test) ? runs.filter(test) : runs;
}

/**
 * @param {Evolution} evolution
 * @param {Result} result
 * @param {string} split
 * @returns {Sides}
 */
function sidesOf(evolution, result, split) {
  const inSplit = (/** @type {string} */ harness) =>
    preferring(runsOf(evolution, harness), (run) => run.split === split);
  const after = preferring(inSplit(result.harness_version), (run) => run.fingerprint === evolution.tasks);
  // A change to the agent's source keeps the harness, and changes the environment's fingerprint.
  const others = preferring(inSplit(evolution.baseline), (run) => !after.includes(run));
  return { before: preferring(others, (run) => run.fingerprint === evolution.tasks), after };
}

/**
 * @param {Evolution} evolution
 * @param {Result} result
 * @returns {Answer}
 */
export function answerOfResult(evolution, result) {
  const { certificate, test } = result;
  const isMeasured = test.tasks > 0;
  const paired = isMeasured ? test.paired : certificate.paired;
  // `certify` plays every split, and so names none.
  let split = "";
  if (result.audit) split = isMeasured ? "test" : "confirm";
  const sides = sidesOf(evolution, result, split);

  const isCertified = result.verdict === "certified";
  const gain = certificate.objective === "cost" ? "takes fewer tokens" : "scores higher";
  const basis = [];
  if (split === "test" && certificate.paired.tasks > 0) {
    const { tasks, won, lost } = certificate.paired;
    basis.push(`The verdict rests on ${counted(tasks, "confirm task")} (won ${won.length}, lost ${lost.length}).`);
  }
  if (split && paired.tasks > 0) basis.push(`The figures are from ${split} tasks, which the search never saw.`);
  if (certificate.more_tasks) basis.push(`About ${counted(certificate.more_tasks, "more task")} would settle it.`);
  /** @type {Tone} */
  let tone = isCertified ? "gain" : "soft";
  if (certificate.doubt === "worse" || certificate.doubt === "harm") tone = "loss";
  const noun = `${split} task`.trim();
  return {
    subject: subjectOf(evolution, harnessName(result.harness_version), harnessName(evolution.baseline)),
    verdict: isCertified ? "Certified" : "Not proven",
    tone,
    meaning: isCertified
      ? `the harness ${gain} than its baseline`
      : (DOUBTS[certificate.doubt ?? ""] ?? "the evidence falls short"),
    basis: basis.join(" "),
    lastEpisode: lastEpisodeOf(sides.after),
    tiles: () => paired.tasks > 0 && pairedTiles(paired, sides, noun, isMeasured ? test.interval : undefined),
    charts: () => [paired.tasks > 0 && wonAndLost(paired, sides), failuresBeforeAndAfter(sides)],
  };
}

/**
 * @param {{ env: string, model: string }} setting
 * @param {string} after
 * @param {string} before
 */
function subjectOf({ env, model }, after, before) {
  return `${modelName(model)} on ${env}, with “${after}” against “${before}”`;
}

/**
 * The latest verdict on each harness.
 * @param {Evolution} evolution
 */
export function latestResults(evolution) {
  return [...new Map(evolution.results.map((result) => [result.harness_version, result])).values()];
}

/** A later comparison of the same two arms replaces an earlier one. */
export function latestCells() {
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  for (const cell of report.comparisons.flatMap((comparison) => comparison.cells)) {
    const { role, env, model, before, after } = cell;
    cells.set(JSON.stringify([role, env, model, before.env, before.model, before.version, after.version]), cell);
  }
  return [...cells.values()];
}

/**
 * @param {Cell} cell
 * @returns {Answer}
 */
export function answerOfCell(cell) {
  const baseline = { env: cell.before.env ?? cell.env, model: cell.before.model ?? cell.model };
  const sides = { before: runsOf(baseline, cell.before.version), after: runsOf(cell, cell.after.version) };
  const failure = cell.failures?.[0];
  /** @type {Pick<Answer, "verdict" | "tone" | "meaning">} */
  let outcome = { verdict: "No clear difference", tone: "soft", meaning: "the change in score could be chance" };
  if (failure) {
    outcome = { ...COMPARISON_FAILURES[failure], tone: "loss" };
  } else if (cell.significant && cell.score_points > 0) {
    outcome = { verdict: "Better", tone: "gain", meaning: "the harness scores higher than its baseline" };
  }
  return {
    ...outcome,
    subject: subjectOf(cell, cell.after.name, cell.before.name),
    basis: `Both played the same ${counted(cell.tasks, "task")}.`,
    lastEpisode: lastEpisodeOf(sides.after),
    tiles: () => cell.tasks > 0 && pairedTiles(cell, sides, "task", cell.interval),
    charts: () => [wonAndLost(cell, sides), failuresBeforeAndAfter(sides)],
  };
}
