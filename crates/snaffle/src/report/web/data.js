// The store's data: the index, which is read at the start, and the blocks, which are read on demand.

/** @type {Omit<Index, "runs" | "episodes"> & { runs: Run[], episodes: Episode[] }} */
export let report;

/** @type {Map<number, Episode>} */
const episodesById = new Map();

/** @type {Promise<Rules> | undefined} */
let rules;

/**
 * @param {string} id
 * @returns {Promise<unknown>}
 */
async function unpack(id) {
  // An element is whole only once the parser has gone past it.
  if (document.readyState === "loading" && !document.getElementById(id)?.nextSibling) {
    await new Promise((done) => addEventListener("DOMContentLoaded", done));
  }
  const element = document.getElementById(id);
  if (!element) throw new Error(`the file has no ${id}, so it may have been cut short`);
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * @param {StoredRow} row
 * @returns {Episode["outcome"]}
 */
function outcomeOf(row) {
  if (row.error !== null) return "error";
  if (row.reward === null) return "unscored";
  return row.reward >= 1 ? "solved" : "failed";
}

export async function loadReport() {
  const index = /** @type {Index} */ (await unpack("index"));
  /** @type {Run[]} */
  const runs = index.runs.map((run, place) => ({ ...run, place, episodes: [] }));
  const episodes = index.episodes.map((row, place) => ({ ...row, place, run: runs[row.run], outcome: outcomeOf(row) }));
  for (const episode of episodes) {
    episode.run.episodes.push(episode);
    episodesById.set(episode.id, episode);
  }
  report = { ...index, runs, episodes };
}

export function loadRules() {
  rules ??= /** @type {Promise<Rules>} */ (unpack("rules"));
  return rules;
}

/** @param {number} block */
export function loadBlock(block) {
  return /** @type {Promise<Content[]>} */ (unpack(`block-${block}`));
}

/** @param {Episode} episode */
export async function loadContent(episode) {
  const block = await loadBlock(Math.floor(episode.place / report.block_size));
  return block[episode.place % report.block_size];
}

/** @param {number | string | null} id */
export function episodeById(id) {
  return episodesById.get(Number(id));
}

/** @param {string} version */
export function harnessName(version) {
  if (Object.hasOwn(report.names, version)) return report.names[version];
  return version.slice(0, 8) || "as recorded";
}

/** @param {string} model */
export function modelName(model) {
  return model.slice(model.lastIndexOf("/") + 1);
}

/** @param {Run} run */
export function runName(run) {
  return `${`${run.env} ${run.split}`.trim()}, ${modelName(run.model)}, ${harnessName(run.harness)}`;
}

/** All but the candidates that a search only passed through, which have pages of their own. */
export function mainRuns() {
  const tried = new Set();
  for (const evolution of report.evolutions) {
    for (const trial of evolution.trials) tried.add(trial.version);
  }
  const isPassing = (/** @type {Run} */ run) => tried.has(run.harness) && !Object.hasOwn(report.names, run.harness);
  return report.runs.filter((run) => run.split !== "train" || !isPassing(run));
}
