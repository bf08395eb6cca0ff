// One episode, alone or beside another of the same task.

import { address, atBlame, link } from "report/address.js";
import { episodeById, loadContent, report, runName } from "report/data.js";
import { h, joined, note } from "report/dom.js";
import { highlighted, termsOf } from "report/search.js";
import { tokensOf } from "report/totals.js";
import { drawTranscript, entriesOf, outcomeMark } from "report/transcript.js";
import { callText, endingText, turnsOf } from "report/turns.js";
import { counted } from "report/words.js";

/** @typedef {import("report/transcript.js").Entry} Entry */

/**
 * The entry that the address points at: by `event`, by `step`, or as the first firing of `rule`.
 * @param {Entry[]} entries
 * @param {URLSearchParams} query
 */
function targetOf(entries, query) {
  if (query.has("event")) return entries[Number(query.get("event"))];
  if (query.has("rule")) {
    return entries.find(({ event }) => event.event === "intervention" && event.rule === query.get("rule"));
  }
  const conversation = Number(query.get("conversation"));
  return entries.find((entry) => entry.conversation === conversation && entry.step === Number(query.get("step")));
}

/**
 * @param {Episode} episode
 * @param {Content} content
 * @param {RegExp[]} terms
 * @param {Episode} [beside]
 */
function about(episode, content, terms, beside) {
  const facts = [
    h("b", {}, outcomeMark(episode)),
    episode.outcome === "failed" && episode.reward !== 0 && `reward ${episode.reward?.toFixed(2)}`,
    episode.wrong_write && h("span", { class: "loss" }, "wrong write"),
    link(runName(episode.run), "episodes", { run: episode.run.place }),
    tokensOf(episode) > 0 && counted(tokensOf(episode), "token"),
  ];
  const blames = episode.blames.map((blame) =>
    h(
      "li",
      {},
      blame.step > 0 && [
        link(`Step ${blame.step}`, "episode", { ...atBlame(episode, blame), beside: beside?.id }),
        ": ",
      ],
      blame.kind,
      h("span", { class: "soft" }, blame.detail && ` (${blame.detail})`),
    ),
  );
  const ending = endingText(content);
  return h(
    "div",
    { class: "about" },
    h("p", {}, joined(facts, " · ")),
    content.has_gap && h("p", { class: "banner" }, "It is damaged: some of its turns could not be stored."),
    ending && h("pre", { class: "banner" }, "How it ended: ", highlighted(ending, terms)),
    content.feedback && h("pre", { class: "banner" }, "The scorer says: ", highlighted(content.feedback, terms)),
    blames.length > 0 && h("ul", {}, blames),
    Boolean(content.expected?.length) &&
      h(
        "details",
        { class: "turn" },
        h("summary", {}, "The calls that the task expected"),
        h("pre", {}, content.expected?.map(callText).join("\n")),
      ),
    !content.conversations.length && note(episode.error ? "It has no transcript." : "Its content was not kept."),
  );
}

/**
 * @param {Episode} episode
 * @param {Episode | undefined} beside
 */
function besideMenu(episode, beside) {
  const twins = report.episodes.filter(
    (twin) => twin !== episode && twin.task === episode.task && twin.run.env === episode.run.env,
  );
  if (!twins.length) return null;
  const options = twins.map((twin) =>
    h("option", { value: twin.id, selected: twin === beside }, `Beside ${runName(twin.run)} (${twin.outcome})`),
  );
  const menu = h("select", { "aria-label": "beside" }, h("option", { value: "" }, "This episode alone"), options);
  menu.addEventListener("change", () => {
    location.hash = address("episode", { id: episode.id, beside: menu.value });
  });
  return h("div", { class: "controls" }, menu);
}

/** @param {Entry} entry */
function differsBySide({ event }) {
  const { model, client } = turnsOf(event);
  return model !== client;
}

/** @param {URLSearchParams} query */
export async function episodeView(query) {
  const episode = episodeById(query.get("id"));
  if (!episode) return [h("h1", {}, "There is no such episode"), link("All episodes", "episodes")];
  const beside = episodeById(query.get("beside"));
  const terms = termsOf(query.get("q") ?? "");
  const content = await loadContent(episode);
  const entries = entriesOf(content);
  const transcript = drawTranscript(entries, { blames: episode.blames, terms, target: targetOf(entries, query) });
  const heading = [h("h1", {}, episode.task), besideMenu(episode, beside)];

  if (beside) {
    const other = await loadContent(beside);
    const otherTranscript = drawTranscript(entriesOf(other), { blames: beside.blames, terms });
    const columns = [
      h("div", {}, about(beside, other, terms, episode), otherTranscript),
      h("div", {}, about(episode, content, terms, beside), transcript),
    ];
    return [heading, h("div", { class: "beside" }, columns)];
  }
  const hasTwoSides = entries.some(differsBySide);
  const titles = [
    h("h3", { class: "model" }, "What the model saw"),
    h("h3", { class: "client" }, "What the client saw"),
  ];
  return [
    heading,
    about(episode, content, terms),
    h("div", { class: hasTwoSides && "sides" }, hasTwoSides && h("div", { class: "event titles" }, titles), transcript),
  ];
}
