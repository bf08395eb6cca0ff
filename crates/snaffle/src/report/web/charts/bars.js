// Bars. Their labels are HTML, so that long ones wrap.

import { h, svg } from "report/dom.js";
import { signed, toneOf, whole } from "report/words.js";

/**
 * A bar is as long as its count, unless it has a `length`.
 * @typedef {{ count: number, length?: number, colour: string, label: string, href?: string }} Bar
 */

/** @param {{ colour: string, label: string }[]} series */
export function legend(series) {
  const keys = series.map(({ colour, label }) => h("span", {}, h("i", { class: colour }), label));
  return h("p", { class: "legend" }, keys);
}

/**
 * @param {Bar} bar
 * @param {number} most
 */
function barWithCount({ count, length = count, colour, label, href }, most) {
  const width = `${(100 * length) / most}%`;
  const shape = svg(
    "svg",
    { height: 13, "aria-hidden": true },
    svg("rect", { class: colour, width, height: 13, rx: 2 }),
  );
  const attributes = { class: "bar", "aria-label": `${label}: ${count}` };
  if (href && count) return h("a", { ...attributes, href }, shape, h("span", {}, whole(count)));
  return h("div", attributes, shape, h("span", {}, whole(count)));
}

/**
 * A label and some bars on each row, all on one scale.
 * @param {{ label: Child, bars: Bar[] }[]} rows
 */
export function barChart(rows) {
  const most = Math.max(0, ...rows.flatMap((row) => row.bars.map((bar) => bar.length ?? bar.count))) || 1;
  const cells = rows.map(({ label, bars }) => {
    const drawn = bars.map((bar) => barWithCount(bar, most));
    return [h("div", {}, label), h("div", {}, drawn)];
  });
  return h("div", { class: "bars" }, cells);
}

/**
 * The parts of a whole, end to end.
 * @param {Bar[]} parts
 */
export function stackedBar(parts) {
  const total = parts.reduce((sum, part) => sum + part.count, 0);
  const chart = svg("svg", { class: "inline", height: 16 });
  let start = 0;
  for (const { count, colour, label, href } of parts.filter((part) => part.count > 0)) {
    const width = (100 * count) / total;
    const shape = svg("rect", { class: colour, x: `${start}%`, width: `${width}%`, height: 16 });
    chart.append(svg("a", { href, tabindex: -1 }, svg("title", {}, `${label}: ${whole(count)}`), shape));
    start += width;
  }
  return chart;
}

/**
 * Tasks lost to the left of the middle, and won to the right.
 * @param {{ won: string[], lost: string[] }} paired
 * @param {number} most
 */
export function wonAndLostBar({ won, lost }, most) {
  const left = (50 * lost.length) / most;
  return svg(
    "svg",
    { class: "inline", height: 16, role: "img", "aria-label": `won ${won.length}, lost ${lost.length}` },
    svg("rect", { class: "loss", x: `${50 - left}%`, width: `${left}%`, y: 2, height: 12 }),
    svg("rect", { class: "gain", x: "50%", width: `${(50 * won.length) / most}%`, y: 2, height: 12 }),
    svg("line", { class: "zero", x1: "50%", x2: "50%", y1: 0, y2: 16 }),
  );
}

/**
 * The axis is the same to the left of zero as to the right, so a loss looks as large as a gain.
 * @param {number} points
 * @param {Interval} interval
 * @param {number} reach
 */
export function intervalBar(points, [low, high], reach) {
  const x = (/** @type {number} */ value) => `${50 + (47 * value) / reach}%`;
  const label = `${signed(points)} points, from ${signed(low)} to ${signed(high)}`;
  return svg(
    "svg",
    { class: `inline ${toneOf(points)}`, height: 16, role: "img", "aria-label": label },
    svg("line", { class: "zero", x1: "50%", x2: "50%", y1: 0, y2: 16 }),
    svg("line", { class: "line", x1: x(low), x2: x(high), y1: 8, y2: 8 }),
    svg("circle", { cx: x(points), cy: 8, r: 4 }),
  );
}
