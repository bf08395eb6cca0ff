// The list of episodes, with its filters and its search.

import { amendAddress, atBlame, currentQuery, link } from "report/address.js";
import { report, runName } from "report/data.js";
import { fill, h, toned } from "report/dom.js";
import { CAUSES, failuresOf } from "report/failures.js";
import { causeOf, filtered } from "report/filters.js";
import { highlighted, search, termsOf } from "report/search.js";
import { table } from "report/table.js";
import { tokensOf } from "report/totals.js";
import { outcomeMark } from "report/transcript.js";
import { counted, percent } from "report/words.js";

/** @typedef {Map<Episode, import("report/search.js").Hit>} Hits */

const TYPING_PAUSE_MS = 200;

/**
 * Each row opens its episode at the reason for which it is listed.
 * @param {Episode[]} episodes
 * @param {URLSearchParams} query
 * @param {Hits | undefined} hits
 */
function episodesTable(episodes, query, hits) {
  const { q, failure, rule } = Object.fromEntries(query);
  const terms = termsOf(q ?? "");
  const blameOf = (/** @type {Episode} */ { blames }) => blames.find((blame) => !failure || blame.kind === failure);

  /** @param {Episode} episode */
  function destination(episode) {
    if (hits) return { id: episode.id, event: hits.get(episode)?.event, q };
    if (rule && !failure) return { id: episode.id, rule };
    return atBlame(episode, blameOf(episode));
  }

  const excerptOf = (/** @type {Episode} */ episode) => hits?.get(episode)?.excerpt ?? episode.request;
  return table("episodes", episodes, [
    {
      title: "task",
      value: (episode) => episode.task,
      draw: (episode) => link(episode.task, "episode", destination(episode)),
    },
    { title: "outcome", value: (episode) => episode.outcome, draw: outcomeMark, decides: true },
    {
      title: "what went wrong",
      value: (episode) => episode.error ?? blameOf(episode)?.kind ?? null,
      draw: (episode) => episode.error ?? (failure ? blameOf(episode)?.detail : blameOf(episode)?.kind),
    },
    { title: "at step", value: (episode) => blameOf(episode)?.step || null },
    { title: hits ? "found" : "request", value: excerptOf, draw: (episode) => highlighted(excerptOf(episode), terms) },
    { title: "run", value: ({ run }) => runName(run), draw: ({ run }) => toned("soft", runName(run)) },
    { title: "tokens", value: (episode) => tokensOf(episode) || null },
    { title: "reward", value: (episode) => episode.reward, onlyInCsv: true },
    { title: "wrong write", value: (episode) => Number(episode.wrong_write), onlyInCsv: true },
    { title: "cause", value: (episode) => causeOf(episode) ?? null, onlyInCsv: true },
    { title: "rules fired", value: (episode) => episode.rules.length, onlyInCsv: true },
    { title: "episode", value: (episode) => episode.id, onlyInCsv: true },
  ]);
}

/**
 * @param {string} name
 * @param {{ value: string, text?: string }[]} choices
 * @param {() => void} redraw
 */
function menu(name, choices, redraw) {
  const chosen = currentQuery().get(name) ?? "";
  const all = [{ value: "", text: `any ${name}` }, ...choices];
  // A link may name several runs at once.
  if (!all.some(({ value }) => value === chosen)) {
    all.push({ value: chosen, text: name === "run" ? counted(chosen.split(",").length, "run") : chosen });
  }
  const options = all.map(({ value, text }) => h("option", { value, selected: value === chosen }, text ?? value));
  const element = h("select", { "aria-label": name }, options);
  element.addEventListener("change", () => {
    amendAddress({ [name]: element.value });
    redraw();
  });
  return element;
}

/** @param {() => void} redraw */
function controls(redraw) {
  const placeholder = 'Search whole transcripts: words, or "a phrase"';
  const box = h("input", { type: "search", "aria-label": "search", placeholder, value: currentQuery().get("q") });
  let timer = 0;
  box.addEventListener("input", () => {
    amendAddress({ q: box.value });
    clearTimeout(timer);
    timer = setTimeout(redraw, TYPING_PAUSE_MS);
  });
  const plain = (/** @type {string[]} */ values) => values.map((value) => ({ value }));
  const runs = report.runs.map((run) => ({ value: String(run.place), text: runName(run) }));
  const rules = [...new Set(report.episodes.flatMap((episode) => episode.rules))].sort();
  return h(
    "div",
    { class: "controls filters" },
    box,
    menu("run", runs, redraw),
    menu("outcome", plain(["solved", "failed", "unscored", "error"]), redraw),
    menu("cause", plain(CAUSES.map(({ cause }) => cause)), redraw),
    menu("failure", plain(failuresOf(report.episodes).map(({ kind }) => kind)), redraw),
    menu("rule", plain(rules), redraw),
  );
}

/**
 * @param {URLSearchParams} firstQuery
 * @param {(share: number) => boolean} goOn
 */
export async function episodesView(firstQuery, goOn) {
  const status = h("p", { class: "soft", role: "status" });
  const results = h("div", {});
  let latest = 0;

  /** @param {(share: number) => boolean} isWanted */
  async function draw(isWanted) {
    latest += 1;
    const mine = latest;
    const query = currentQuery();
    const text = query.get("q")?.trim();
    const progress = (/** @type {number} */ share) => {
      if (mine !== latest || !isWanted(share)) return false;
      status.textContent = `Searching… ${percent(share)}`;
      return true;
    };
    const hits = text ? await search(text, progress) : undefined;
    if (mine !== latest) return;
    const episodes = filtered(Object.fromEntries(query)).filter((episode) => !hits || hits.has(episode));
    if (hits) episodes.sort((first, second) => (hits.get(second)?.rank ?? 0) - (hits.get(first)?.rank ?? 0));
    status.textContent = counted(episodes.length, "episode");
    fill(results, episodesTable(episodes, query, hits));
  }

  await draw(goOn);
  const arm = firstQuery.get("arm");
  const scope = firstQuery.has("canary") && (arm ? ` of the canary's ${arm} harness` : " of the canary");
  return [h("h1", {}, "Episodes", scope), controls(() => draw(() => status.isConnected)), status, results];
}
