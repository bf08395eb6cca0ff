// What went wrong, counted over episodes, with links to just those episodes.

import { address, link } from "report/address.js";
import { barChart, legend } from "report/charts/bars.js";
import { figure, note } from "report/dom.js";
import { filtered } from "report/filters.js";
import { counted } from "report/words.js";

/** @type {{ cause: Cause, meaning: string }[]} */
export const CAUSES = [
  { cause: "action", meaning: "the reply could not run" },
  { cause: "contract", meaning: "it broke a tool's or the task's rules" },
  { cause: "trajectory", meaning: "it looped, or stopped short" },
  { cause: "reasoning", meaning: "it did the wrong thing" },
];

/** The kind of blame that a wrong write gets, in the evolve crate's `diagnosis/wrong_write.rs`. */
export const WRONG_WRITE = "made a change that the task did not call for";

const CHART_ROWS = 6;

/**
 * Each kind of failure with the episodes that show it, the commonest first.
 * @param {Episode[]} episodes
 */
export function failuresOf(episodes) {
  /** @type {Map<string, { blame: Blame, showing: Set<Episode> }>} */
  const kinds = new Map();
  for (const episode of episodes) {
    for (const blame of episode.blames) {
      const kind = kinds.get(blame.kind) ?? { blame, showing: new Set() };
      kind.showing.add(episode);
      kinds.set(blame.kind, kind);
    }
  }
  const failures = [...kinds.values()].map(({ blame, showing }) => ({ ...blame, episodes: [...showing] }));
  return failures.sort((first, second) => second.episodes.length - first.episodes.length);
}

/**
 * The commonest failures, with a bar for each series.
 * @param {Query} all The filter that picks the episodes of all the series.
 * @param {{ label: string, colour: string, filter: Query }[]} series
 */
export function failureChart(all, series) {
  const failures = failuresOf(filtered(all));
  const sizes = series.map(({ filter }) => filtered(filter).length);
  const rows = failures.slice(0, CHART_ROWS).map(({ kind }) => ({
    label: link(kind, "episodes", { ...all, failure: kind }),
    bars: series.map(({ label, colour, filter }, place) => {
      const query = { ...filter, failure: kind };
      const count = filtered(query).length;
      return { label, colour, count, length: count / (sizes[place] || 1), href: address("episodes", query) };
    }),
  }));
  const keys = series.map(({ label, colour }, place) => ({
    colour,
    label: `${label}: ${counted(sizes[place], "episode")}`,
  }));
  return figure(
    "Causes of failure",
    "The episodes that show each, drawn as a share of their own side. One episode may show several.",
    rows.length ? [legend(keys), barChart(rows)] : note("No episode shows a failure."),
    failures.length > CHART_ROWS && note(link("All causes, by run", "runs")),
  );
}
