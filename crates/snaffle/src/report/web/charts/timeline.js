// Lines over time.

import { frame } from "report/charts/axes.js";
import { legend } from "report/charts/bars.js";
import { svg } from "report/dom.js";

/** @typedef {{ label: string, colour: string, points: { time: number, value: number }[] }} Series */

/**
 * @param {string} timeTitle
 * @param {Omit<import("report/charts/axes.js").Axis, "values">} up
 * @param {Series[]} series
 */
export function timeline(timeTitle, up, series) {
  const points = series.flatMap((line) => line.points);
  const { chart, x, y } = frame(
    { title: timeTitle, values: points.map((point) => point.time) },
    { ...up, values: points.map((point) => point.value) },
  );
  for (const { colour, points } of series) {
    const last = points.at(-1);
    if (!last) continue;
    const path = points.map(({ time, value }) => `${x(time)},${y(value)}`).join(" ");
    chart.append(
      svg("polyline", { class: `line ${colour}`, points: path }),
      svg("circle", { class: colour, cx: x(last.time), cy: y(last.value), r: 4 }),
    );
  }
  return [chart, legend(series)];
}
