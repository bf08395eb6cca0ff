// Harnesses against a baseline, the same without a part, and the controls.

import { address, runList } from "report/address.js";
import { answerOfCell, drawAnswer, latestCells } from "report/answer.js";
import { intervalBar } from "report/charts/bars.js";
import { scoreAgainstCost } from "report/charts/scatter.js";
import { modelName } from "report/data.js";
import { figure, h, note, toned } from "report/dom.js";
import { table } from "report/table.js";
import { runsOf } from "report/tasks.js";
import { tokensPerEpisode } from "report/totals.js";
import { signed, toneOf, whole } from "report/words.js";

/** @type {Partial<Record<Cell["role"], string>>} */
const CONTROLS = { same_twice: "the baseline again", retrying: "against plain retrying", idle: "with an idle model" };

/** @param {Cell} cell */
function titleOf(cell) {
  return CONTROLS[cell.role] ? `${cell.after.name}, ${CONTROLS[cell.role]}` : cell.after.name;
}

/** @param {Cell} cell */
function episodesAddress(cell) {
  return address("episodes", { run: runList(runsOf(cell, cell.after.version)) });
}

/**
 * A figure of both sides: one column on the page, and two in a file.
 * @param {string} title
 * @param {(side: Side) => number} value
 * @returns {import("report/table.js").Column<Cell>[]}
 */
function beforeAndAfter(title, value) {
  return [
    { title: `${title} before`, value: (cell) => value(cell.before), onlyInCsv: true },
    {
      title,
      value: (cell) => value(cell.after),
      draw: (cell) => `${whole(value(cell.before))} → ${whole(value(cell.after))}`,
    },
  ];
}

/**
 * @param {string} name
 * @param {Cell[]} cells
 * @param {Cell[]} charted The cells that have a number in the chart.
 * @param {number} reach
 */
function cellTable(name, cells, charted, reach) {
  const numberOf = (/** @type {Cell} */ cell) => (charted.includes(cell) ? `${charted.indexOf(cell) + 1}. ` : "");
  return table(name, cells, [
    {
      title: "harness",
      value: titleOf,
      draw: (cell) => h("a", { href: episodesAddress(cell) }, numberOf(cell), titleOf(cell)),
    },
    {
      title: "points",
      value: (cell) => cell.points,
      draw: (cell) => h("b", {}, toned(toneOf(cell.points), signed(cell.points))),
      decides: true,
    },
    {
      title: `95% interval (axis ±${Math.ceil(reach)})`,
      draw: (cell) => [intervalBar(cell.points, cell.interval, reach), cell.interval.map(signed).join(" to ")],
    },
    { title: "interval low", value: (cell) => cell.interval[0], onlyInCsv: true },
    { title: "interval high", value: (cell) => cell.interval[1], onlyInCsv: true },
    { title: "score change", value: (cell) => cell.score_points, draw: (cell) => signed(cell.score_points) },
    {
      title: "p",
      value: (cell) => cell.p_corrected,
      draw: (cell) =>
        `${cell.p_corrected < 0.001 ? "<0.001" : cell.p_corrected.toFixed(3)}${cell.significant ? " *" : ""}`,
    },
    { title: "won", value: (cell) => cell.won.length },
    { title: "lost", value: (cell) => cell.lost.length },
    ...beforeAndAfter("solved", (side) => side.successes),
    { title: "episodes", value: (cell) => cell.after.episodes },
    ...beforeAndAfter("wrong writes", (side) => side.wrong_writes),
    ...beforeAndAfter("tokens per task", tokensPerEpisode),
    { title: "model", value: (cell) => modelName(cell.model) },
    { title: "environment", value: (cell) => cell.env },
  ]);
}

export function comparisonsView() {
  const cells = latestCells();
  if (!cells.length) return [h("h1", {}, "Comparisons"), note("This store has none. Run snaffle compare.")];
  const harnesses = cells.filter((cell) => cell.role === "harness");
  const ablations = cells.filter((cell) => cell.role.startsWith("without_"));
  const controls = cells.filter((cell) => CONTROLS[cell.role]);
  const charted = [...harnesses, ...ablations].filter((cell) => cell.tasks > 0);
  const reach = Math.max(10, ...cells.flatMap((cell) => cell.interval.map(Math.abs)));
  const points = charted.map((cell, place) => ({
    paired: cell,
    mark: String(place + 1),
    title: titleOf(cell),
    colour: cell.role === "harness" ? "after" : "before",
    href: episodesAddress(cell),
  }));
  return [
    h("h1", {}, "Comparisons"),
    note(
      "Points are the change in mean reward, out of 100. The score also counts wrong writes, and p is for the score. ",
      "* marks significance at 5% after Holm's correction.",
    ),
    h("h2", {}, "Each harness against the baseline"),
    cellTable("harnesses", harnesses, charted, reach),
    ablations.length > 0 && [
      h("h2", {}, "The harness without one part"),
      cellTable("ablations", ablations, charted, reach),
    ],
    controls.length > 0 && [h("h2", {}, "Controls"), cellTable("controls", controls, charted, reach)],
    points.length > 0 &&
      figure(
        "Score against cost",
        "Each line starts at what the harness was compared with. The score counts wrong writes against it.",
        scoreAgainstCost(points),
      ),
    harnesses.map((cell) => drawAnswer(answerOfCell(cell), "h2")),
  ];
}
