// Each run's tokens by class, and what they cost.

import { link } from "report/address.js";
import { report, runName } from "report/data.js";
import { h, note } from "report/dom.js";
import { table } from "report/table.js";
import { costOf, plainInput, totalsOf } from "report/totals.js";
import { money, whole } from "report/words.js";

export function costView() {
  const rows = report.runs.map((run) => ({ run, ...totalsOf(run.episodes) }));
  const { output, cache_read, cache_write } = report.prices;
  const weights = `an output token counts as ${output}, a cache read as ${cache_read} and a cache write as ${cache_write}`;
  return [
    h("h1", {}, "Cost"),
    note(
      "Hidden retries and recalls are included. ",
      report.is_priced ? "Costs are at the prices given. " : `Costs are in input tokens: ${weights}. `,
      "They leave out a helper model.",
      !report.is_priced && " For money, give snaffle report --prices.",
    ),
    table("cost", rows, [
      {
        title: "run",
        value: ({ run }) => runName(run),
        draw: ({ run }) => link(runName(run), "episodes", { run: run.place }),
      },
      { title: "tokens per episode", value: ({ tokens, episodes }) => tokens / episodes || null, decides: true },
      { title: "tokens per success", value: ({ tokens, solved }) => (solved && tokens ? tokens / solved : null) },
      { title: "episodes", value: ({ episodes }) => episodes },
      { title: "plain input", value: ({ usage }) => plainInput(usage) },
      { title: "cache read", value: ({ usage }) => usage.cache_read },
      { title: "cache write", value: ({ usage }) => usage.cache_write },
      { title: "output", value: ({ usage }) => usage.output },
      { title: "helper model", value: ({ helperTokens }) => helperTokens },
      {
        title: "cost",
        value: ({ usage }) => costOf(usage),
        draw: ({ usage }) => (report.is_priced ? money : whole)(costOf(usage)),
      },
    ]),
  ];
}
