// Addresses, of the form #VIEW?NAME=VALUE. All that a view shows follows from its address.

import { h } from "report/dom.js";

/**
 * @param {string} view
 * @param {Query} query
 */
export function address(view, query = {}) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value || value === 0) parameters.set(name, String(value));
  }
  const text = parameters.toString();
  return text ? `#${view}?${text}` : `#${view}`;
}

/**
 * @param {Child} text
 * @param {string} view
 * @param {Query} query
 */
export function link(text, view, query = {}) {
  return h("a", { href: address(view, query) }, text);
}

export function currentView() {
  return location.hash.slice(1).split("?")[0] || "summary";
}

export function currentQuery() {
  return new URLSearchParams(location.hash.split("?").slice(1).join("?"));
}

/**
 * Changes the address without adding a step to Back.
 * @param {Query} changes
 */
export function amendAddress(changes) {
  history.replaceState(
    history.state,
    "",
    address(currentView(), { ...Object.fromEntries(currentQuery()), ...changes }),
  );
}

/**
 * The value of `run` that picks these runs.
 * @param {Run[]} runs
 */
export function runList(runs) {
  // An empty value would pick every run.
  return runs.map((run) => run.place).join(",") || "none";
}

/**
 * The query that opens an episode at a blamed step.
 * @param {Episode} episode
 * @param {Blame | undefined} blame
 */
export function atBlame(episode, blame) {
  return { id: episode.id, conversation: blame?.conversation || null, step: blame?.step };
}
