// The four answers that lead a page: the gain, the harm, the tasks lost and the cost.

import { link, runList } from "report/address.js";
import { report } from "report/data.js";
import { h, joined } from "report/dom.js";
import { WRONG_WRITE } from "report/failures.js";
import { filtered } from "report/filters.js";
import { taskLinks } from "report/tasks.js";
import { costOf, scoreOf, tokensPerEpisode } from "report/totals.js";
import { counted, money, percent, signed, toneOf, whole } from "report/words.js";

/** @typedef {{ title: string, tone: Tone, headline: Child, sentences: Child[] }} Tile */
/** @typedef {import("report/tasks.js").Sides} Sides */

const NAMED_TASKS = 3;

/** @param {Tile[]} list */
export function tiles(list) {
  const drawn = list.map(({ title, tone, headline, sentences }) =>
    h(
      "div",
      { class: "tile", "data-tile": title },
      h("h3", {}, title),
      h("b", { class: tone }, headline),
      h("p", {}, joined(sentences, " ")),
    ),
  );
  return h("div", { class: "tiles" }, drawn);
}

/**
 * @param {number} before
 * @param {number} after
 */
function trend(before, after, format = whole) {
  if (format(before) === format(after)) return "as before";
  return `${after > before ? "up" : "down"} from ${format(before)}`;
}

/**
 * @param {Paired} paired
 * @param {string} noun What to call one of the tasks.
 * @param {Interval | undefined} interval
 * @returns {Tile}
 */
function gainTile({ before, after, tasks }, noun, interval) {
  const points = (100 * (after.reward - before.reward)) / after.episodes;
  const played = after.episodes === tasks ? counted(tasks, noun) : `${after.episodes} tries at ${counted(tasks, noun)}`;
  const hasPartialRewards = after.reward !== after.successes || before.reward !== before.successes;
  return {
    title: "Gain",
    tone: toneOf(points),
    headline: `${signed(points)} points`,
    sentences: [
      `It solves ${whole(after.successes)} of ${played}, ${trend(before.successes, after.successes)}.`,
      hasPartialRewards && "The points count partial rewards.",
      interval && `The 95% interval is ${signed(interval[0])} to ${signed(interval[1])} points.`,
    ],
  };
}

/**
 * @param {Paired} paired
 * @param {Sides} sides
 * @returns {Tile}
 */
function harmTile({ before, after, harm_weight }, sides) {
  const count = counted(after.wrong_writes, "wrong write");
  const query = { run: runList(sides.after), failure: WRONG_WRITE };
  // The store may hold other plays of the same harness, and a candidate does not replay what it leaves unchanged.
  const stored = filtered(query).length;
  const isExact = stored === after.wrong_writes;
  const score = scoreOf(after, harm_weight) - scoreOf(before, harm_weight);
  const crashes = counted(after.crashes, "crash", "crashes");
  const hasRisen = after.wrong_writes > before.wrong_writes || after.crashes > before.crashes;
  let headline = /** @type {Child} */ ("No wrong writes");
  if (after.wrong_writes > 0) headline = isExact ? link(count, "episodes", query) : count;
  return {
    title: "Harm",
    tone: hasRisen ? "loss" : toneOf(before.wrong_writes - after.wrong_writes),
    headline,
    sentences: [
      `That is ${trend(before.wrong_writes, after.wrong_writes)}. A wrong write is a change that its task did not call for.`,
      before.wrong_writes !== after.wrong_writes &&
        `If each cancels ${counted(harm_weight, "success", "successes")}, the gain is ${signed(score)} points.`,
      before.crashes + after.crashes > 0 && `The agent had ${crashes}, ${trend(before.crashes, after.crashes)}.`,
      !isExact && stored > 0 && ["This harness has ", link(`${whole(stored)} in the store`, "episodes", query), "."],
    ],
  };
}

/**
 * @param {Paired} paired
 * @param {Sides} sides
 * @returns {Tile}
 */
function lossTile({ won, lost, errors }, sides) {
  const named = taskLinks(lost.slice(0, NAMED_TASKS), sides, "lost");
  const rest = lost.length > NAMED_TASKS && ` and ${lost.length - NAMED_TASKS} more`;
  const query = { run: runList([...sides.before, ...sides.after]), outcome: "error" };
  return {
    title: "Tasks lost",
    tone: lost.length ? "loss" : "soft",
    headline: lost.length ? counted(lost.length, "task") : "None",
    sentences: [
      lost.length ? ["It earns less reward on ", named, rest, "."] : "No task earns less reward than before.",
      `It earns more on ${won.length ? counted(won.length, "task") : "none"}.`,
      errors > 0 && ["Errors left out ", link(counted(errors, "task"), "episodes", query), "."],
    ],
  };
}

/**
 * @param {number} before
 * @param {number} after
 */
function tokenChange(before, after) {
  if (!before || !after) return `${whole(after)} tokens`;
  const ratio = after / before;
  if (ratio >= 1.95) return `${ratio.toFixed(1)}× the tokens`;
  if (Math.abs(ratio - 1) < 0.005) return "The same tokens";
  return `${percent(Math.abs(ratio - 1))} ${ratio > 1 ? "more" : "fewer"} tokens`;
}

/**
 * At the report's prices with no discount for a cache, or else at those that the run knew.
 * @param {Side} side
 */
function moneyPerEpisode(side) {
  const usage = { input: side.input_tokens, output: side.output_tokens, cache_read: 0, cache_write: 0 };
  return (report.is_priced ? costOf(usage) : (side.cost ?? 0)) / side.episodes;
}

/**
 * @param {{ before: Side, after: Side }} sides
 * @param {string} noun What one episode is.
 * @returns {Tile}
 */
export function costTile({ before, after }, noun = "task") {
  const tokensBefore = tokensPerEpisode(before);
  const tokensAfter = tokensPerEpisode(after);
  if (!tokensAfter) {
    return { title: "Cost", tone: "soft", headline: "Not known", sentences: ["No tokens were counted."] };
  }
  const perSuccess = (/** @type {Side} */ side) => (side.input_tokens + side.output_tokens) / side.successes;
  const price = moneyPerEpisode(after);
  return {
    title: "Cost",
    tone: toneOf(Math.round((100 * (tokensBefore - tokensAfter)) / (tokensBefore || tokensAfter))),
    headline: tokenChange(tokensBefore, tokensAfter),
    sentences: [
      `A ${noun} takes ${whole(tokensAfter)} tokens, ${trend(tokensBefore, tokensAfter)}.`,
      before.successes > 0 &&
        after.successes > 0 &&
        `Each success takes ${whole(perSuccess(after))}, ${trend(perSuccess(before), perSuccess(after))}.`,
      price > 0 && `In money, a ${noun} costs ${money(price)}, ${trend(moneyPerEpisode(before), price, money)}.`,
    ],
  };
}

/**
 * @param {Paired} paired
 * @param {Sides} sides
 * @param {string} noun
 * @param {Interval} [interval]
 */
export function pairedTiles(paired, sides, noun, interval) {
  return tiles([gainTile(paired, noun, interval), harmTile(paired, sides), lossTile(paired, sides), costTile(paired)]);
}
