// Score against cost: one point for each candidate, joined to what it was measured against.

import { frame } from "report/charts/axes.js";
import { svg } from "report/dom.js";
import { scoreOf, tokensPerEpisode } from "report/totals.js";
import { whole } from "report/words.js";

/** @typedef {{ paired: Paired, mark: string, title: string, colour: string, href: string }} Candidate */

const RADIUS = 9;

/**
 * @param {Side} side
 * @param {Paired} paired
 */
function pointOf(side, paired) {
  return { tokens: tokensPerEpisode(side), score: scoreOf(side, paired.harm_weight) };
}

/** @param {Candidate[]} candidates */
export function scoreAgainstCost(candidates) {
  const points = candidates.flatMap(({ paired }) => [pointOf(paired.before, paired), pointOf(paired.after, paired)]);
  const { chart, x, y } = frame(
    { title: "tokens per task", values: points.map((point) => point.tokens) },
    { title: "score out of 100", values: points.map((point) => point.score), leastStep: 5 },
  );
  const marks = svg("g", {});
  /** @type {{ cx: number, cy: number }[]} */
  const taken = [];
  for (const { paired, mark, title, colour, href } of candidates) {
    const before = pointOf(paired.before, paired);
    const after = pointOf(paired.after, paired);
    const cx = x(after.tokens);
    const cy = y(after.score);
    chart.append(
      svg("line", { class: `line faint ${colour}`, x1: x(before.tokens), y1: y(before.score), x2: cx, y2: cy }),
      svg("circle", { class: "hollow", cx: x(before.tokens), cy: y(before.score), r: 3.5 }),
      svg("circle", { class: colour, cx, cy, r: 3.5 }),
    );
    const spot = freeSpot(cx, cy, taken);
    taken.push(spot);
    chart.append(svg("line", { class: "zero", x1: cx, y1: cy, x2: spot.cx, y2: spot.cy }));
    marks.append(
      svg(
        "a",
        { href },
        svg("title", {}, `${title}: score ${whole(after.score)}, ${whole(after.tokens)} tokens per task`),
        svg("circle", { class: colour, ...spot, r: RADIUS }),
        svg("text", { class: "on-colour", x: spot.cx, y: spot.cy + 4, "text-anchor": "middle" }, mark),
      ),
    );
  }
  chart.append(marks);
  return chart;
}

/**
 * Candidates often score alike. A mark that would hide another moves aside, along a spiral, and its dot stays.
 * @param {number} cx
 * @param {number} cy
 * @param {{ cx: number, cy: number }[]} taken
 */
function freeSpot(cx, cy, taken) {
  for (let turn = 0; ; turn++) {
    const distance = turn === 0 ? 0 : 2 * RADIUS + turn / 2;
    const spot = { cx: cx - distance * Math.cos(turn), cy: cy + distance * Math.sin(turn) };
    const isFree = taken.every((other) => Math.hypot(other.cx - spot.cx, other.cy - spot.cy) >= 2 * RADIUS);
    if (isFree && spot.cy >= RADIUS) return spot;
  }
}
