// One candidate of a search: what it changed, and what came of that.

import { link, runList } from "report/address.js";
import { report } from "report/data.js";
import { h, joined, note, toned } from "report/dom.js";
import { runsOf, wonAndLost } from "report/tasks.js";
import { pairedTiles } from "report/tiles.js";
import { candidateAddress } from "report/views/evolution.js";

/** @type {Record<string, Tone>} */
const DIFF_TONES = { "+": "gain", "-": "loss", "@": "soft" };

/**
 * An episode that an edit leaves unchanged is not played again, so it may be stored under any earlier version.
 * @param {Evolution} evolution
 * @param {Trial} trial
 */
function runsOfAncestors(evolution, trial) {
  const versions = new Set([trial.parent]);
  for (const earlier of evolution.trials.slice(0, evolution.trials.indexOf(trial)).reverse()) {
    if (earlier.kept && earlier.version && versions.has(earlier.version)) versions.add(earlier.parent);
  }
  return [...versions].flatMap((version) => runsOf(evolution, version));
}

/** @param {URLSearchParams} query */
export function candidateView(query) {
  const evolution = report.evolutions[Number(query.get("evolution")) - 1];
  const number = Number(query.get("number"));
  const trial = evolution?.trials[number - 1];
  if (!trial) return [h("h1", {}, "There is no such candidate"), link("All candidates", "evolution")];

  const isTraining = (/** @type {Run} */ run) => run.split === "train";
  const sides = {
    before: runsOfAncestors(evolution, trial).filter(isTraining),
    after: runsOf(evolution, trial.version).filter(isTraining),
  };
  const neighbours = [
    link("All candidates", "evolution"),
    number > 1 && h("a", { href: candidateAddress(evolution, number - 1) }, "Previous"),
    number < evolution.trials.length && h("a", { href: candidateAddress(evolution, number + 1) }, "Next"),
    sides.after.length > 0 && link("Its episodes", "episodes", { run: runList(sides.after) }),
  ];
  const lines = trial.diff?.split("\n").map((line) => h("div", { class: DIFF_TONES[line[0]] }, line || " "));
  return [
    h("h1", {}, `Candidate ${number}: ${trial.title}`),
    h("p", {}, h("b", {}, trial.kept ? toned("gain", "Kept") : toned("loss", "Refused")), `: ${trial.reason}.`),
    note(joined(neighbours, " · ")),
    trial.paired?.tasks
      ? [pairedTiles(trial.paired, sides, "training task"), wonAndLost(trial.paired, sides)]
      : note("It was judged without playing a task."),
    h("h2", {}, trial.layer ? `What it changes in the ${trial.layer} layer` : "What it changes"),
    trial.diff
      ? [
          h("pre", { class: "code" }, lines),
          note("To get this version: ", h("code", {}, `snaffle history ${trial.version} --out DIR`)),
        ]
      : note("The store has no change to the harness's files for it."),
  ];
}
