// Draws an episode's events, with the harness's interventions and the blamed steps marked.

import { link } from "report/address.js";
import { h, toned } from "report/dom.js";
import { highlighted } from "report/search.js";
import { turnsOf } from "report/turns.js";

/**
 * @typedef {object} Entry An event, and where it stands.
 * @property {TranscriptEvent} event
 * @property {number} place Among the events of all conversations.
 * @property {number} conversation
 * @property {number} [step] For a model call, its number in the conversation, from 1.
 */

/** @typedef {{ blames: Blame[], terms: RegExp[], target?: Entry }} Marks */

/** A worked example is many hidden turns in a row, which would bury the episode. */
const FEWEST_FOLDED = 3;

/** @type {Record<Episode["outcome"], Tone>} */
const OUTCOME_TONES = { solved: "gain", failed: "loss", error: "loss", unscored: "soft" };

/** @param {Episode} episode */
export function outcomeMark(episode) {
  return toned(OUTCOME_TONES[episode.outcome], episode.outcome);
}

/** @param {Content} content */
export function entriesOf(content) {
  /** @type {Entry[]} */
  const entries = [];
  for (const [conversation, events] of content.conversations.entries()) {
    let steps = 0;
    for (const event of events) {
      const isStep = event.event === "generated";
      if (isStep) steps += 1;
      entries.push({ event, place: entries.length, conversation, step: isStep ? steps : undefined });
    }
  }
  return entries;
}

/**
 * @param {import("report/turns.js").Turn | undefined} turn
 * @param {Entry} entry
 * @param {Marks} marks
 * @param {string} side
 */
function drawTurn(turn, entry, marks, side) {
  if (!turn) return null;
  const text = h("pre", {}, highlighted(turn.text, marks.terms));
  const classes = `turn ${side} ${turn.isHidden ? "hidden" : ""} ${entry.step ? "step" : ""}`;
  if (turn.isFolded) {
    return h("details", { class: classes, open: entry === marks.target }, h("summary", {}, turn.label), text);
  }
  return h("div", { class: classes }, h("small", {}, entry.step && `step ${entry.step} · `, turn.label), text);
}

/**
 * @param {Entry} entry
 * @param {Blame[]} blames
 */
function blameNotes({ conversation, step }, blames) {
  const notes = [];
  for (const blame of blames) {
    if (!step || blame.conversation !== conversation) continue;
    if (blame.step === step) {
      const doubt = blame.other_steps && " (the first of several calls that may have)";
      notes.push(h("p", { class: "blame" }, h("b", {}, "Blamed: "), blame.kind, doubt));
    } else if (blame.other_steps?.includes(step)) {
      notes.push(h("p", { class: "suspect" }, "Or this call: ", blame.kind));
    }
  }
  return notes;
}

/**
 * @param {Entry} entry
 * @param {Marks} marks
 */
function drawEntry(entry, marks) {
  const { event } = entry;
  const { model, client } = turnsOf(event);
  const target = entry === marks.target ? "target" : "";
  if (event.event === "intervention") {
    return h(
      "div",
      { class: `turn intervention ${target}`, tabindex: -1 },
      h(
        "small",
        {},
        link(h("b", {}, event.rule), "rule", { name: event.rule }),
        ` · ${event.layer} · ${event.effect}`,
        !event.applied && ` · only observed: ${event.withheld}`,
      ),
      h("pre", {}, highlighted(model?.text ?? "", marks.terms)),
    );
  }
  const notes = blameNotes(entry, marks.blames);
  const blamed = notes.some((note) => note.className === "blame") ? "blamed" : "";
  return h(
    "div",
    { class: `event ${blamed} ${target}`, tabindex: (blamed || target) && -1 },
    notes,
    model === client
      ? drawTurn(model, entry, marks, "both")
      : [drawTurn(model, entry, marks, "model"), drawTurn(client, entry, marks, "client")],
  );
}

/**
 * @param {Entry[]} entries
 * @param {Marks} marks
 */
export function drawTranscript(entries, marks) {
  /** @type {Entry[][]} */
  const groups = [];
  for (const entry of entries) {
    const group = groups.at(-1);
    if (entry.event.event === "hidden" && group?.[0].event.event === "hidden") group.push(entry);
    else groups.push([entry]);
  }
  return groups.map((group) => {
    const drawn = group.map((entry) => drawEntry(entry, marks));
    if (group.length < FEWEST_FOLDED) return drawn;
    const open = group.some((entry) => entry === marks.target);
    const summary = h("summary", {}, `${group.length} turns that only the model sees`);
    return h("div", { class: "event" }, h("details", { class: "turn hidden model", open }, summary, drawn));
  });
}
