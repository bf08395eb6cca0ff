// Each model and harness, and why its episodes fail.

import { address, link } from "report/address.js";
import { legend, stackedBar } from "report/charts/bars.js";
import { mainRuns, runName } from "report/data.js";
import { h, note } from "report/dom.js";
import { CAUSES, failuresOf, WRONG_WRITE } from "report/failures.js";
import { causeOf } from "report/filters.js";
import { table } from "report/table.js";
import { totalsOf } from "report/totals.js";
import { percent, whole } from "report/words.js";

const FAILURE_ROWS = 15;

/** @param {Run} run */
function rowOf(run) {
  const causes = { action: 0, contract: 0, trajectory: 0, reasoning: 0 };
  for (const episode of run.episodes) {
    const cause = causeOf(episode);
    if (cause) causes[cause] += 1;
  }
  return { run, causes, ...totalsOf(run.episodes) };
}

/** @typedef {ReturnType<typeof rowOf>} Row */

/** @param {Row} row */
function outcomeBar({ run, causes, solved }) {
  const href = (/** @type {Query} */ query) => address("episodes", { run: run.place, ...query });
  return stackedBar([
    { label: "solved", colour: "gain", count: solved, href: href({ outcome: "solved" }) },
    ...CAUSES.map(({ cause }) => ({ label: cause, colour: cause, count: causes[cause], href: href({ cause }) })),
  ]);
}

/**
 * A count that leads to its episodes.
 * @param {string} title
 * @param {(row: Row) => number} value
 * @param {Query} query
 * @returns {import("report/table.js").Column<Row>}
 */
function countColumn(title, value, query) {
  const draw = (/** @type {Row} */ row) =>
    value(row) > 0 && link(whole(value(row)), "episodes", { run: row.run.place, ...query });
  return { title, value, draw };
}

/** @param {number} [firstRows] */
export function runsTable(firstRows) {
  /** @type {import("report/table.js").Column<Row>[]} */
  const columns = [
    {
      title: "run",
      value: ({ run }) => runName(run),
      draw: ({ run }) => link(runName(run), "episodes", { run: run.place }),
    },
    {
      title: "share solved",
      value: ({ solved, scored }) => (scored ? solved / scored : null),
      draw: ({ solved, scored }) => (scored ? percent(solved / scored) : "unscored"),
      decides: true,
    },
    { title: "outcomes", draw: (row) => row.scored > 0 && outcomeBar(row) },
    { title: "episodes", value: (row) => row.episodes },
    { title: "scored", value: (row) => row.scored, onlyInCsv: true },
    countColumn("solved", (row) => row.solved, { outcome: "solved" }),
    ...CAUSES.map(({ cause }) => countColumn(cause, (row) => row.causes[cause], { cause })),
    countColumn("wrong writes", (row) => row.wrongWrites, { failure: WRONG_WRITE }),
    countColumn("errors", (row) => row.error, { outcome: "error" }),
  ];
  const keys = CAUSES.map(({ cause, meaning }) => ({ colour: cause, label: `${cause}: ${meaning}` }));
  return [
    legend([{ colour: "gain", label: "solved" }, ...keys]),
    table("runs", mainRuns().map(rowOf), columns, firstRows),
  ];
}

export function runsView() {
  const failures = mainRuns().flatMap((run) => failuresOf(run.episodes).map((failure) => ({ run, ...failure })));
  failures.sort((first, second) => second.episodes.length - first.episodes.length);
  /** @type {import("report/table.js").Column<typeof failures[number]>[]} */
  const columns = [
    {
      title: "what went wrong",
      value: ({ kind }) => kind,
      draw: ({ kind, run }) => link(kind, "episodes", { run: run.place, failure: kind }),
    },
    { title: "episodes", value: ({ episodes }) => episodes.length, decides: true },
    { title: "tasks", value: ({ episodes }) => new Set(episodes.map((episode) => episode.task)).size },
    { title: "cause", value: ({ cause }) => cause },
    { title: "run", value: ({ run }) => runName(run) },
    { title: "what may help", value: ({ remedy }) => remedy },
  ];
  return [
    h("h1", {}, "Runs"),
    note("A run is one model with one harness on one set of tasks. Each failure is counted under its earliest cause."),
    runsTable(),
    h("h2", {}, "What went wrong"),
    note("Among scored episodes, a sign is named only if failures show it more often than successes do."),
    table("failures", failures, columns, FAILURE_ROWS),
  ];
}
