// Starts the page, shows the view that the address names, and listens for keys.

import { currentQuery, currentView } from "report/address.js";
import { loadReport, report } from "report/data.js";
import { fill, h, note } from "report/dom.js";
import { enterPlace, leavePlace, watchPlace } from "report/place.js";
import { canaryView } from "report/views/canary.js";
import { candidateView } from "report/views/candidate.js";
import { comparisonsView } from "report/views/comparisons.js";
import { costView } from "report/views/cost.js";
import { episodeView } from "report/views/episode.js";
import { episodesView } from "report/views/episodes.js";
import { evolutionView } from "report/views/evolution.js";
import { rulesView, ruleView } from "report/views/rules.js";
import { runsView } from "report/views/runs.js";
import { summaryView } from "report/views/summary.js";
import { percent } from "report/words.js";

/**
 * @typedef {object} View
 * @property {string} name
 * @property {(query: URLSearchParams, goOn: (share: number) => boolean) => Child | Promise<Child>} draw A slow one
 *   tells `goOn` how far it has got, and stops if the reader has left.
 * @property {() => boolean} [isEmpty] Its tab is then left out.
 * @property {string} [under] The tab that it belongs to, if it has none of its own.
 */

/** A tab's place here is its key. @type {View[]} */
const VIEWS = [
  { name: "summary", draw: summaryView },
  { name: "runs", draw: runsView },
  { name: "evolution", draw: evolutionView, isEmpty: () => !report.evolutions.length },
  { name: "comparisons", draw: comparisonsView, isEmpty: () => !report.comparisons.length },
  { name: "rules", draw: rulesView },
  { name: "cost", draw: costView },
  { name: "episodes", draw: episodesView },
  { name: "canary", draw: canaryView, isEmpty: () => !report.canaries.length },
  { name: "candidate", draw: candidateView, under: "evolution" },
  { name: "rule", draw: ruleView, under: "rules" },
  { name: "episode", draw: episodeView, under: "episodes" },
];

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const tabs = VIEWS.filter((view) => !view.under).map(({ name }, key) =>
  h("a", { href: `#${name}`, title: `Press ${key}` }, name[0].toUpperCase() + name.slice(1)),
);

let visits = 0;
let wantsSearch = false;

/** @param {unknown} error */
function showError(error) {
  fill(main, h("h1", {}, "This page cannot be shown"), note(String(error)));
  reportError(error);
}

async function show() {
  visits += 1;
  const visit = visits;
  leavePlace();
  const view = VIEWS.find(({ name }) => name === currentView()) ?? VIEWS[0];
  const content = await view.draw(currentQuery(), (share) => {
    if (visit === visits) fill(main, note(`Reading… ${percent(share)}`));
    return visit === visits;
  });
  if (visit !== visits) return;
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${view.under ?? view.name}` ? "page" : null;
  fill(main, content);
  document.title = `${main.querySelector("h1")?.textContent} · Snaffle`;
  enterPlace();
  if (wantsSearch) main.querySelector("input")?.focus();
  wantsSearch = false;
}

/** @param {number} direction */
function step(direction) {
  /** @type {NodeListOf<HTMLElement>} */
  const found = main.querySelectorAll(".intervention, .blamed, .target, tbody td:first-child a");
  const stops = [...found];
  stops[stops.findIndex((stop) => stop.matches(":focus")) + direction]?.focus();
}

function goToSearch() {
  const box = main.querySelector("input");
  if (box) {
    box.focus();
  } else {
    wantsSearch = true;
    location.hash = "#episodes";
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.matches("input, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j") step(1);
  if (event.key === "k") step(-1);
  if (/^\d$/.test(event.key)) tabs[Number(event.key)]?.click();
  if (event.key === "/") {
    event.preventDefault();
    goToSearch();
  }
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

async function start() {
  await loadReport();
  const theme = h("button", { click: switchTheme, "aria-label": "Switch between light and dark" }, "◐");
  const filled = tabs.filter((_, key) => !VIEWS[key].isEmpty?.());
  document.querySelector("nav")?.append(...filled, theme);
  watchPlace();
  // Unlike `hashchange`, this also comes between two steps of the history that have one address.
  addEventListener("popstate", () => show().catch(showError));
  addEventListener("keydown", onKey);
  await show();
}

start().catch(showError);
