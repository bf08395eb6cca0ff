// The first screen: the newest verdict in the store, or else what its episodes come to.

import { link } from "report/address.js";
import { answerOfCell, answerOfResult, drawAnswer, latestCells, latestResults } from "report/answer.js";
import { report } from "report/data.js";
import { h, note, toned } from "report/dom.js";
import { failureChart, WRONG_WRITE } from "report/failures.js";
import { table } from "report/table.js";
import { tiles } from "report/tiles.js";
import { costOf, totalsOf } from "report/totals.js";
import { answerOfCanary } from "report/views/canary.js";
import { candidateChart } from "report/views/evolution.js";
import { runsTable } from "report/views/runs.js";
import { counted, money, percent, whole } from "report/words.js";

/** @typedef {import("report/answer.js").Answer} Answer */

/** The oldest first. */
function allAnswers() {
  /** @type {Answer[]} */
  const answers = [];
  for (const cell of latestCells()) {
    if (cell.role === "harness") answers.push(answerOfCell(cell));
  }
  for (const evolution of report.evolutions) {
    for (const result of latestResults(evolution)) {
      const answer = answerOfResult(evolution, result);
      answers.push({ ...answer, charts: () => [...answer.charts(), result.audit && candidateChart(evolution)] });
    }
  }
  answers.push(...report.canaries.map(answerOfCanary));
  return answers.sort((first, second) => first.lastEpisode - second.lastEpisode);
}

function withoutVerdict() {
  const totals = totalsOf(report.episodes);
  const { solved, scored, failed, unscored, wrongWrites, tokens } = totals;
  const counting = report.episodes.filter((episode) => episode.usage.input + episode.usage.output > 0).length;
  const title = scored
    ? `${whole(solved)} of ${counted(scored, "scored episode")} succeeded`
    : `${counted(totals.episodes, "episode")}, none with a score`;
  const harm = link(counted(wrongWrites, "wrong write"), "episodes", { failure: WRONG_WRITE });
  return [
    h("h1", {}, title),
    note("No harness has been compared with another here. To measure a gain, run snaffle evolve or snaffle compare."),
    tiles([
      {
        title: "Solved",
        tone: "soft",
        headline: scored ? percent(solved / scored) : "Not known",
        sentences: [
          "An episode is solved if its reward is 1.",
          unscored > 0 && `There is no reward for ${counted(unscored, "episode")}.`,
        ],
      },
      {
        title: "Harm",
        tone: wrongWrites ? "loss" : "soft",
        headline: wrongWrites ? harm : "None reported",
        sentences: ["A wrong write is a change that the task did not call for. Only a scorer can report one."],
      },
      {
        title: "Failed",
        tone: failed ? "loss" : "soft",
        headline: failed ? link(counted(failed, "episode"), "episodes", { outcome: "failed" }) : "None reported",
        sentences: ["An episode fails if its reward is below 1."],
      },
      {
        title: "Cost",
        tone: "soft",
        headline: counting ? `${whole(tokens / counting)} tokens` : "Not known",
        sentences: [
          counting
            ? `That is for one episode, as the mean of the ${whole(counting)} whose tokens were counted.`
            : "No tokens were counted.",
          report.is_priced && `In money, they cost ${money(costOf(totals.usage))} in all.`,
        ],
      },
    ]),
    h("div", { class: "charts" }, failureChart({}, [{ label: "all runs", colour: "after", filter: {} }])),
    h("h2", {}, "Runs"),
    runsTable(10),
  ];
}

/** @param {URLSearchParams} query */
export function summaryView(query) {
  const answers = allAnswers();
  const shown = answers[Number(query.get("verdict")) - 1] ?? answers.at(-1);
  const others = answers.filter((answer) => answer !== shown).reverse();
  if (!shown && !report.episodes.length) {
    return [h("h1", {}, "This store has no episodes"), note("Run snaffle run, serve or import first.")];
  }
  const errors = totalsOf(report.episodes).error;
  return [
    errors > 0 &&
      h(
        "p",
        { class: "banner" },
        link(counted(errors, "episode"), "episodes", { outcome: "error" }),
        " ended in an error outside the agent and the model.",
      ),
    shown ? drawAnswer(shown, "h1") : withoutVerdict(),
    others.length > 0 && [
      h("h2", {}, "Other verdicts in this store"),
      table("verdicts", others, [
        {
          title: "what was tried",
          value: (answer) => answer.subject,
          draw: (answer) => link(answer.subject, "summary", { verdict: answers.indexOf(answer) + 1 }),
        },
        {
          title: "verdict",
          value: (answer) => answer.verdict,
          draw: (answer) => toned(answer.tone, answer.verdict),
          decides: true,
        },
        { title: "why", value: (answer) => answer.meaning },
      ]),
    ],
  ];
}
