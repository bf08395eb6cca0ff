// Each search: its verdict, and the candidates that it tried.

import { address } from "report/address.js";
import { answerOfResult, drawAnswer, latestResults } from "report/answer.js";
import { legend, wonAndLostBar } from "report/charts/bars.js";
import { scoreAgainstCost } from "report/charts/scatter.js";
import { harnessName, modelName, report } from "report/data.js";
import { figure, h, note, toned } from "report/dom.js";
import { table } from "report/table.js";
import { scoreOf, tokensPerEpisode } from "report/totals.js";
import { signed, toneOf } from "report/words.js";

/**
 * @param {Evolution} evolution
 * @param {number} number From 1.
 */
export function candidateAddress(evolution, number) {
  return address("candidate", { evolution: report.evolutions.indexOf(evolution) + 1, number });
}

/** @param {Evolution} evolution */
export function candidateChart(evolution) {
  const candidates = [];
  for (const [place, { paired, title, kept }] of evolution.trials.entries()) {
    if (!paired?.tasks) continue;
    const href = candidateAddress(evolution, place + 1);
    candidates.push({ paired, title, href, mark: String(place + 1), colour: kept ? "gain" : "before" });
  }
  if (!candidates.length) return null;
  return figure(
    "Score against cost, by candidate",
    "On training tasks. Each line starts at the harness that the candidate edits, on the same tasks. " +
      `The score is the mean reward, in which a wrong write cancels ${candidates[0].paired.harm_weight} successes.`,
    scoreAgainstCost(candidates),
    legend([
      { colour: "gain", label: "kept" },
      { colour: "before", label: "refused" },
    ]),
  );
}

/** @param {Trial} trial */
function scoreChange({ paired }) {
  return paired && scoreOf(paired.after, paired.harm_weight) - scoreOf(paired.before, paired.harm_weight);
}

/** @param {Evolution} evolution */
function candidatesTable(evolution) {
  const rows = evolution.trials.map((trial, place) => ({ ...trial, number: place + 1 }));
  const most = Math.max(1, ...rows.flatMap(({ paired }) => (paired ? [paired.won.length, paired.lost.length] : [])));
  return table(`candidates-${report.evolutions.indexOf(evolution) + 1}`, rows, [
    { title: "number", value: ({ number }) => number, onlyInCsv: true },
    {
      title: "candidate",
      value: ({ title }) => title,
      draw: ({ title, number }) => h("a", { href: candidateAddress(evolution, number) }, `${number}. ${title}`),
    },
    {
      title: "decision",
      value: ({ kept }) => (kept ? "kept" : "refused"),
      draw: ({ kept }) => (kept ? toned("gain", "kept") : toned("soft", "refused")),
      decides: true,
    },
    { title: "lost", value: ({ paired }) => paired?.lost.length ?? null },
    { title: "lost ← → won", draw: ({ paired }) => paired && wonAndLostBar(paired, most) },
    { title: "won", value: ({ paired }) => paired?.won.length ?? null },
    { title: "tasks", value: ({ paired }) => paired?.tasks ?? null },
    {
      title: "score change",
      value: scoreChange,
      draw: (trial) => {
        const change = scoreChange(trial);
        return change !== null && toned(toneOf(change), signed(change));
      },
    },
    { title: "tokens per task", value: ({ paired }) => paired && tokensPerEpisode(paired.after) },
    { title: "why", value: ({ reason }) => reason },
    { title: "layer", value: ({ layer }) => layer, onlyInCsv: true },
    { title: "version", value: ({ version }) => version, onlyInCsv: true },
  ]);
}

/** @param {Evolution} evolution */
function oneEvolution(evolution) {
  const answers = latestResults(evolution).map((result) => answerOfResult(evolution, result));
  const subject = `${modelName(evolution.model)} on ${evolution.env}, from “${harnessName(evolution.baseline)}”`;
  return [
    evolution.trials.length > 0 && [
      h("h2", {}, `Candidates for ${subject}`),
      candidateChart(evolution),
      candidatesTable(evolution),
    ],
    answers.length ? answers.toReversed().map((answer) => drawAnswer(answer, "h2")) : note("It has no verdict yet."),
  ];
}

export function evolutionView() {
  return [
    h("h1", {}, "Evolution"),
    !report.evolutions.length && note("This store has no candidate and no verdict. Run snaffle evolve."),
    report.evolutions.toReversed().map(oneEvolution),
  ];
}
