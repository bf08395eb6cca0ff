// Sums over episodes, and what follows from one side's sums.

import { report } from "report/data.js";

/** @param {Episode} episode */
export function tokensOf(episode) {
  return episode.usage.input + episode.usage.output + episode.helper_tokens;
}

/** @param {Episode[]} episodes */
export function totalsOf(episodes) {
  const outcomes = { solved: 0, failed: 0, unscored: 0, error: 0 };
  const usage = { input: 0, output: 0, cache_read: 0, cache_write: 0 };
  const sums = { wrongWrites: 0, tokens: 0, helperTokens: 0 };
  for (const episode of episodes) {
    outcomes[episode.outcome] += 1;
    sums.wrongWrites += Number(episode.wrong_write);
    sums.tokens += tokensOf(episode);
    sums.helperTokens += episode.helper_tokens;
    usage.input += episode.usage.input;
    usage.output += episode.usage.output;
    usage.cache_read += episode.usage.cache_read;
    usage.cache_write += episode.usage.cache_write;
  }
  return { ...outcomes, ...sums, usage, episodes: episodes.length, scored: outcomes.solved + outcomes.failed };
}

/** @param {Usage} usage */
export function plainInput(usage) {
  return Math.max(0, usage.input - usage.cache_read - usage.cache_write);
}

/**
 * In money if the report has prices, and otherwise in input tokens.
 * @param {Usage} usage
 */
export function costOf(usage) {
  const { prices } = report;
  const cached = usage.cache_read * prices.cache_read + usage.cache_write * prices.cache_write;
  const total = plainInput(usage) * prices.input + usage.output * prices.output + cached;
  return report.is_priced ? total / 1e6 : total;
}

/** @param {Side} side */
export function tokensPerEpisode(side) {
  return (side.input_tokens + side.output_tokens) / Math.max(1, side.episodes);
}

/**
 * The mean reward less the price of wrong writes, out of 100.
 * @param {Side} side
 * @param {number} harmWeight How many successes one wrong write cancels.
 */
export function scoreOf(side, harmWeight) {
  return (100 * (side.reward - harmWeight * side.wrong_writes)) / Math.max(1, side.episodes);
}
