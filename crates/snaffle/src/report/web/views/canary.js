// Each canary: a candidate harness against the live one, on real sessions.

import { link } from "report/address.js";
import { drawAnswer } from "report/answer.js";
import { timeline } from "report/charts/timeline.js";
import { episodeById, harnessName, report } from "report/data.js";
import { figure, h, note } from "report/dom.js";
import { failureChart, WRONG_WRITE } from "report/failures.js";
import { table } from "report/table.js";
import { costTile, tiles } from "report/tiles.js";
import { totalsOf } from "report/totals.js";
import { counted, moment, percent, signed, toneOf, whole } from "report/words.js";

/** @typedef {"live" | "candidate"} ArmName */

/** @type {ArmName[]} */
const ARMS = ["live", "candidate"];
const COLOURS = { live: "before", candidate: "after" };
const TIME_UNITS = [
  { name: "days", seconds: 86400 },
  { name: "hours", seconds: 3600 },
  { name: "minutes", seconds: 60 },
];
/** A canary of fewer units than this is drawn in the next smaller one, and at last session by session. */
const FEWEST_UNITS = 3;

/** @param {Canary} canary */
function sessionsOf(canary) {
  return canary.sessions.map((session) => {
    const episodes = session.episodes.flatMap((id) => episodeById(id) ?? []);
    const rewarded = session.is_scored ? episodes.find((episode) => episode.reward !== null) : undefined;
    /** @type {ArmName} */
    const arm = session.is_candidate ? "candidate" : "live";
    return { arm, episodes, rewarded };
  });
}

/**
 * An arm's totals, over those of its sessions whose reward counted.
 * @param {Canary} canary
 * @param {ArmName} arm
 * @returns {Side}
 */
function sideOf(canary, arm) {
  const sessions = sessionsOf(canary).filter((session) => session.arm === arm && session.rewarded);
  const { tokens, usage } = totalsOf(sessions.flatMap((session) => session.episodes));
  return {
    ...canary[arm].tally,
    episodes: sessions.length,
    successes: sessions.filter((session) => session.rewarded?.outcome === "solved").length,
    input_tokens: tokens - usage.output,
    output_tokens: usage.output,
    crashes: 0,
    cost: null,
  };
}

/** @param {Canary} canary */
function canaryTiles(canary) {
  const live = canary.live.tally;
  const candidate = canary.candidate.tally;
  if (!live.rewarded || !candidate.rewarded) return note("There are no figures until both harnesses have a reward.");
  const points = 100 * (candidate.reward / candidate.rewarded - live.reward / live.rewarded);
  const count = counted(candidate.wrong_writes, "wrong write");
  const query = { canary: canary.id, arm: "candidate" };
  const failed = candidate.rewarded - candidate.successes;
  return tiles([
    {
      title: "Gain",
      tone: canary.state === "running" ? "soft" : toneOf(points),
      headline: `${signed(points)} points`,
      sentences: [
        `It solves ${whole(candidate.successes)} of ${counted(candidate.rewarded, "session")} with a reward.`,
        `The live harness solves ${whole(live.successes)} of ${whole(live.rewarded)}.`,
        canary.state === "running" && "So far the difference could be chance.",
      ],
    },
    {
      title: "Harm",
      tone: toneOf(live.wrong_writes / live.rewarded - candidate.wrong_writes / candidate.rewarded),
      headline: candidate.wrong_writes
        ? link(count, "episodes", { ...query, failure: WRONG_WRITE })
        : "No wrong writes",
      sentences: [
        `The live harness made ${whole(live.wrong_writes)} in ${counted(live.rewarded, "session")}.`,
        "A wrong write is a change that the task did not call for.",
      ],
    },
    {
      title: "Tasks lost",
      tone: "soft",
      headline: "Not known",
      sentences: [
        "No session gets both harnesses.",
        failed > 0 && [
          "It failed ",
          link(counted(failed, "session"), "episodes", { ...query, outcome: "failed" }),
          ".",
        ],
      ],
    },
    costTile({ before: sideOf(canary, "live"), after: sideOf(canary, "candidate") }, "session"),
  ]);
}

/** @param {Canary} canary */
function chartsOverTime(canary) {
  const rewarded = sessionsOf(canary).flatMap(({ arm, rewarded }) => (rewarded ? [{ arm, episode: rewarded }] : []));
  if (!rewarded.length) return [];
  rewarded.sort((first, second) => first.episode.started - second.episode.started);
  const span = rewarded[rewarded.length - 1].episode.started - canary.started;
  const unit = TIME_UNITS.find(({ seconds }) => span >= FEWEST_UNITS * seconds);
  const timeTitle = unit ? `${unit.name} since the start` : "sessions with a reward, in order";

  /** @param {(sums: { sessions: number, reward: number, wrongWrites: number }) => number} measure */
  function series(measure) {
    return ARMS.map((name) => {
      const sums = { sessions: 0, reward: 0, wrongWrites: 0 };
      const points = [];
      for (const [place, { arm, episode }] of rewarded.entries()) {
        if (arm !== name) continue;
        sums.sessions += 1;
        sums.reward += episode.reward ?? 0;
        sums.wrongWrites += Number(episode.wrong_write);
        const time = unit ? (episode.started - canary.started) / unit.seconds : place + 1;
        points.push({ time, value: measure(sums) });
      }
      return { label: name, colour: COLOURS[name], points };
    });
  }

  const rewards = series((sums) => (100 * sums.reward) / sums.sessions);
  const harm = series((sums) => (100 * sums.wrongWrites) / sums.sessions);
  return [
    figure(
      "Reward over time",
      "Each harness's mean so far, by when each session began.",
      timeline(timeTitle, { title: "mean reward out of 100", leastStep: 5 }, rewards),
    ),
    rewarded.some(({ episode }) => episode.wrong_write) &&
      figure(
        "Wrong writes over time",
        "The share of each harness's sessions so far that made one.",
        timeline(timeTitle, { title: "wrong writes in 100 sessions" }, harm),
      ),
  ];
}

/**
 * @param {Canary} canary
 * @returns {import("report/answer.js").Answer}
 */
export function answerOfCanary(canary) {
  /** @type {Record<Canary["state"], { verdict: string, tone: Tone, meaning: string }>} */
  const outcomes = {
    running: { verdict: "Canary running", tone: "soft", meaning: "there is not yet enough evidence either way" },
    promoted: { verdict: "Canary promoted", tone: "gain", meaning: "it scores higher than the live harness" },
    rolled_back: { verdict: "Canary rolled back", tone: "loss", meaning: canary.reason ?? "it did worse" },
  };
  const arms = ARMS.map((arm) => ({ label: arm, colour: COLOURS[arm], filter: { canary: canary.id, arm } }));
  const ending = canary.decided ? ` and was decided on ${moment(canary.decided)}` : "";
  const evidence = `The evidence for it stands at ${canary.evidence.toFixed(1)}, and promotion needs ${whole(canary.evidence_to_promote)}.`;
  return {
    ...outcomes[canary.state],
    subject: `Candidate “${harnessName(canary.candidate.version)}” against “${harnessName(canary.live.version)}”`,
    basis: `It began on ${moment(canary.started)}${ending}. ${canary.state === "running" ? evidence : ""}`,
    lastEpisode: canary.sessions.at(-1)?.episodes.at(-1) ?? 0,
    tiles: () => canaryTiles(canary),
    charts: () => [...chartsOverTime(canary), failureChart({ canary: canary.id }, arms)],
  };
}

/** @param {Canary} canary */
function armsTable(canary) {
  const arms = ARMS.map((name) => ({ name, ...canary[name], ...canary[name].tally }));
  return table(`canary-${canary.id}`, arms, [
    {
      title: "harness",
      value: ({ name }) => name,
      draw: ({ name }) => link(name, "episodes", { canary: canary.id, arm: name }),
    },
    {
      title: "share solved",
      value: ({ successes, rewarded }) => (rewarded ? successes / rewarded : null),
      draw: ({ successes, rewarded }) => rewarded > 0 && percent(successes / rewarded),
      decides: true,
    },
    { title: "sessions", value: ({ sessions }) => sessions },
    { title: "with a reward", value: ({ rewarded }) => rewarded },
    { title: "solved", value: ({ successes }) => successes },
    { title: "wrong writes", value: ({ wrong_writes }) => wrong_writes },
    { title: "version", value: ({ version }) => version },
  ]);
}

export function canaryView() {
  return [
    h("h1", {}, "Canary"),
    !report.canaries.length && note("This store has none. Run snaffle serve --canary DIR."),
    report.canaries.toReversed().map((canary) => [drawAnswer(answerOfCanary(canary), "h2"), armsTable(canary)]),
  ];
}
