// All rules, and one page for each: its definition, and every time that it fired.

import { link } from "report/address.js";
import { episodeById, harnessName, loadRules, report, runName } from "report/data.js";
import { h, note, toned } from "report/dom.js";
import { table } from "report/table.js";
import { totalsOf } from "report/totals.js";
import { outcomeMark } from "report/transcript.js";
import { counted } from "report/words.js";

const NAMED_HARNESSES = 4;

/**
 * A hook's id is that of its file, a full stop and its function.
 * @param {Definition} definition
 * @param {string} rule
 */
function defines(definition, rule) {
  return definition.rule === rule || (rule.startsWith("hook:") && definition.rule === rule.replace(/\.[^.]*$/, ""));
}

/**
 * @param {string} rule
 * @param {Rules} rules
 */
function recordOf(rule, rules) {
  const episodes = report.episodes.filter((episode) => episode.rules.includes(rule));
  const firings = rules.firings.filter((firing) => firing.rule === rule);
  const observed = firings.filter((firing) => !firing.applied).length;
  return { rule, episodes, firings, observed, totals: totalsOf(episodes) };
}

export async function rulesView() {
  const rules = await loadRules();
  const names = new Set(report.episodes.flatMap((episode) => episode.rules));
  for (const definition of rules.definitions) {
    if (![...names].some((name) => defines(definition, name))) names.add(definition.rule);
  }
  const records = [...names].map((name) => recordOf(name, rules));
  records.sort((first, second) => second.episodes.length - first.episodes.length);
  return [
    h("h1", {}, "Rules"),
    note("Every rule of every harness that has run, and the episodes in which it fired."),
    table("rules", records, [
      { title: "rule", value: ({ rule }) => rule, draw: ({ rule }) => link(rule, "rule", { name: rule }) },
      { title: "episodes", value: ({ episodes }) => episodes.length, decides: true },
      { title: "solved", value: ({ totals }) => totals.solved },
      { title: "failed", value: ({ totals }) => totals.failed },
      { title: "firings", value: ({ firings }) => firings.length },
      { title: "only observed", value: ({ observed }) => observed },
      { title: "effect", value: ({ firings }) => [...new Set(firings.map((firing) => firing.effect))].join(", ") },
    ]),
  ];
}

/** @param {Definition} definition */
function drawDefinition({ file, inherited_from, text, harnesses }) {
  const hasName = (/** @type {string} */ version) => Number(Object.hasOwn(report.names, version));
  const named = harnesses.toSorted((first, second) => hasName(second) - hasName(first)).slice(0, NAMED_HARNESSES);
  const names = named.map((version) => `“${harnessName(version)}”`).join(", ");
  const rest = harnesses.length > named.length ? ` and ${harnesses.length - named.length} more` : "";
  const source = inherited_from ? `the shipped harness “${inherited_from}”` : file;
  return [note(`From ${source}. Used by ${names}${rest}.`), h("pre", { class: "code" }, text)];
}

/**
 * @param {string} rule
 * @param {Episode[]} episodes
 */
function runsTable(rule, episodes) {
  const rows = [...new Set(episodes.map((episode) => episode.run))].map((run) => ({
    run,
    ...totalsOf(episodes.filter((episode) => episode.run === run)),
  }));
  return table("runs", rows, [
    {
      title: "run",
      value: ({ run }) => runName(run),
      draw: ({ run }) => link(runName(run), "episodes", { run: run.place, rule }),
    },
    { title: "fired in", value: (row) => row.episodes, decides: true },
    { title: "of episodes", value: ({ run }) => run.episodes.length },
    { title: "solved", value: ({ solved }) => solved },
    { title: "failed", value: ({ failed }) => failed },
  ]);
}

/** @param {Firing[]} firings */
function firingsTable(firings) {
  const rows = firings.flatMap((firing) => {
    const episode = episodeById(firing.episode);
    return episode ? [{ firing, episode }] : [];
  });
  return table("firings", rows, [
    {
      title: "task",
      value: ({ episode }) => episode.task,
      draw: ({ firing, episode }) => link(episode.task, "episode", { id: episode.id, event: firing.event }),
    },
    {
      title: "outcome",
      value: ({ episode }) => episode.outcome,
      draw: ({ episode }) => outcomeMark(episode),
      decides: true,
    },
    { title: "effect", value: ({ firing }) => (firing.applied ? firing.effect : `${firing.effect}, only observed`) },
    { title: "on", value: ({ firing }) => firing.before },
    { title: "result", value: ({ firing }) => firing.after },
    {
      title: "run",
      value: ({ episode }) => runName(episode.run),
      draw: ({ episode }) => toned("soft", runName(episode.run)),
    },
  ]);
}

/** @param {URLSearchParams} query */
export async function ruleView(query) {
  const rules = await loadRules();
  const { rule, episodes, firings, observed, totals } = recordOf(query.get("name") ?? "", rules);
  const definitions = rules.definitions.filter((definition) => defines(definition, rule));
  if (!definitions.length && !episodes.length)
    return [h("h1", {}, "There is no such rule"), link("All rules", "rules")];
  const about = definitions.find((definition) => definition.about)?.about;
  return [
    h("h1", {}, rule),
    about &&
      h(
        "p",
        {},
        about.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part)),
      ),
    h(
      "p",
      {},
      episodes.length
        ? [
            "It fired in ",
            link(counted(episodes.length, "episode"), "episodes", { rule }),
            `: ${totals.solved} solved and ${totals.failed} failed.`,
          ]
        : "It has not fired.",
      observed > 0 && ` In ${observed} of its ${counted(firings.length, "firing")} it only observed.`,
    ),
    h("h2", {}, "Definition"),
    definitions.length ? definitions.map(drawDefinition) : note("No harness file in the store defines it."),
    episodes.length > 0 && [
      h("h2", {}, "Firings"),
      firings.length ? firingsTable(firings) : note("The content of these episodes was not kept."),
      h("h2", {}, "By run"),
      runsTable(rule, episodes),
    ],
  ];
}
