// Picking episodes. A count and the list that its link opens use the same filter, so they agree.

import { report } from "report/data.js";

/**
 * The earliest cause of a failure.
 * @param {Episode} episode
 */
export function causeOf(episode) {
  return episode.outcome === "failed" ? episode.blames[0]?.cause : undefined;
}

/**
 * @param {number} id
 * @param {Query[string]} arm Without one, both.
 */
function episodesOfCanary(id, arm) {
  const sessions = report.canaries.find((canary) => canary.id === id)?.sessions ?? [];
  const inArm = sessions.filter((session) => !arm || session.is_candidate === (arm === "candidate"));
  return new Set(inArm.flatMap((session) => session.episodes));
}

/** @param {Query} filter */
export function filtered({ run, outcome, cause, failure, rule, canary, arm }) {
  let episodes = report.episodes;
  if (run || run === 0) {
    const places = new Set(String(run).split(",").map(Number));
    episodes = episodes.filter((episode) => places.has(episode.run.place));
  }
  if (outcome) episodes = episodes.filter((episode) => episode.outcome === outcome);
  if (cause) episodes = episodes.filter((episode) => causeOf(episode) === cause);
  if (failure) episodes = episodes.filter((episode) => episode.blames.some((blame) => blame.kind === failure));
  if (rule) episodes = episodes.filter((episode) => episode.rules.includes(String(rule)));
  if (canary) {
    const ids = episodesOfCanary(Number(canary), arm);
    episodes = episodes.filter((episode) => ids.has(episode.id));
  }
  return episodes;
}
