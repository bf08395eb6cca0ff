// A frame with two axes, for the charts that have them.

import { svg } from "report/dom.js";

/**
 * @typedef {object} Axis
 * @property {string} title
 * @property {number[]} values All that it must hold.
 * @property {(value: number) => string} [label]
 * @property {number} [leastStep]
 */

const MARGIN = { top: 26, right: 22, bottom: 42, left: 46 };
const HEIGHT = 290;
const MAX_WIDTH = 600;
const PAGE_MARGINS = 32;

/** @param {number} value */
function compact(value) {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * Round numbers that span the values and zero, so that no difference looks larger than it is.
 * @param {Axis} axis
 */
function ticksOf({ values, leastStep = 1 }) {
  const low = values.reduce((least, value) => Math.min(least, value), 0);
  const high = values.reduce((most, value) => Math.max(most, value), leastStep);
  const rough = Math.max(leastStep, (high - low) / 5);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const ticks = [];
  for (let tick = Math.floor(low / step); tick <= Math.ceil(high / step); tick++) ticks.push(tick * step);
  return ticks;
}

/**
 * @param {number[]} ticks
 * @param {number} start
 * @param {number} end
 * @returns {(value: number) => number}
 */
function scale(ticks, start, end) {
  const span = ticks[ticks.length - 1] - ticks[0];
  return (value) => Math.round(10 * (start + ((end - start) * (value - ticks[0])) / span)) / 10;
}

/**
 * It is drawn at the screen's own width, so that its text keeps its size on a phone.
 * @param {Axis} across
 * @param {Axis} up
 */
export function frame(across, up) {
  const width = Math.min(MAX_WIDTH, innerWidth - PAGE_MARGINS);
  const right = width - MARGIN.right;
  const bottom = HEIGHT - MARGIN.bottom;
  const x = scale(ticksOf(across), MARGIN.left, right);
  const y = scale(ticksOf(up), bottom, MARGIN.top);
  const label = `${up.title} against ${across.title}`;
  const chart = svg("svg", { class: "plot", viewBox: `0 0 ${width} ${HEIGHT}`, width, "aria-label": label });
  for (const tick of ticksOf(up)) {
    chart.append(
      svg("line", { class: tick === 0 ? "zero" : "grid", x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: MARGIN.left - 8, y: y(tick) + 4, "text-anchor": "end" }, (up.label ?? compact)(tick)),
    );
  }
  for (const tick of ticksOf(across)) {
    chart.append(svg("text", { x: x(tick), y: bottom + 19, "text-anchor": "middle" }, (across.label ?? compact)(tick)));
  }
  chart.append(
    svg("text", { x: 0, y: 11 }, `↑ ${up.title}`),
    svg("text", { x: right, y: HEIGHT - 4, "text-anchor": "end" }, `${across.title} →`),
  );
  return { chart, x, y, width };
}
