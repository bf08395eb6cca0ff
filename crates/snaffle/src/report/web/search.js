// Search over whole transcripts. It reads one block at a time, and keeps only what it found.

import { loadBlock, report } from "report/data.js";
import { h } from "report/dom.js";
import { endingText, turnsOf } from "report/turns.js";

/** @typedef {{ event?: number, excerpt: string, rank: number }} Hit A higher rank is a better match. */
/** @typedef {{ event?: number, text: string, isPreamble?: boolean }} Passage */

const EXCERPT_MARGIN = 60;

/** The last search, so that Back does not repeat it. @type {{ text: string, hits: Map<Episode, Hit> } | undefined} */
let last;

/**
 * A pattern for each word, or for each phrase in double quotes.
 * @param {string} text
 */
export function termsOf(text) {
  const terms = [];
  for (const [whole, phrase] of text.matchAll(/"([^"]+)"(?!\S)|\S+/g)) {
    const literal = (phrase ?? whole).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    terms.push(new RegExp(literal.replace(/\s+/g, "\\s+"), "iu"));
  }
  return terms;
}

/**
 * @param {string} text
 * @param {RegExp[]} terms
 * @returns {Child}
 */
export function highlighted(text, terms) {
  if (!terms.length) return text;
  const any = new RegExp(`(${terms.map((term) => term.source).join("|")})`, "iu");
  return text.split(any).map((part, place) => (place % 2 ? h("mark", {}, part) : part));
}

/**
 * @param {Episode} episode
 * @param {Content} content
 */
function passagesOf(episode, content) {
  /** @type {Passage[]} */
  const passages = [{ text: episode.task }];
  for (const [event, happened] of content.conversations.flat().entries()) {
    const { model, client } = turnsOf(happened);
    for (const turn of new Set([model, client])) {
      if (turn) passages.push({ event, text: turn.text, isPreamble: turn.isFolded });
    }
  }
  passages.push({ text: content.feedback }, { text: endingText(content) });
  return passages;
}

/**
 * Every term must be somewhere in the episode. The hit is the first passage that has the most of them.
 * @param {Passage[]} passages
 * @param {RegExp[]} terms
 * @returns {Hit | undefined}
 */
function hitIn(passages, terms) {
  if (!terms.every((term) => passages.some(({ text }) => term.test(text)))) return undefined;
  let best = { passage: passages[0], rank: 0, at: 0 };
  for (const passage of passages) {
    const places = terms.map((term) => passage.text.search(term)).filter((at) => at >= 0);
    // A system text is the same in every episode, and says least about this one.
    const rank = places.length - (passage.isPreamble ? 0.5 : 0);
    if (rank > best.rank) best = { passage, rank, at: places[0] };
  }
  const { event, text } = best.passage;
  const start = Math.max(0, best.at - EXCERPT_MARGIN);
  const end = best.at + 2 * EXCERPT_MARGIN;
  const excerpt = `${start > 0 ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
  // A slice would keep the whole text in memory.
  return { event, rank: best.rank, excerpt: excerpt.split(/\s+/).join(" ") };
}

/**
 * @param {string} text
 * @param {(share: number) => boolean} goOn Is told how much has been read, and may end the search.
 */
export async function search(text, goOn) {
  if (last?.text === text) return last.hits;
  const terms = termsOf(text);
  /** @type {Map<Episode, Hit>} */
  const hits = new Map();
  for (let first = 0; first < report.episodes.length; first += report.block_size) {
    if (!goOn(first / report.episodes.length)) return hits;
    for (const [place, content] of (await loadBlock(first / report.block_size)).entries()) {
      const episode = report.episodes[first + place];
      const hit = hitIn(passagesOf(episode, content), terms);
      if (hit) hits.set(episode, hit);
    }
  }
  last = { text, hits };
  return hits;
}
