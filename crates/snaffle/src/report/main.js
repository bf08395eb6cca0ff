const views = { runs: runsView, evolution: evolutionView, comparisons: compareView, rules: rulesView, cost: costView, episodes: episodesView };
const tabs = Object.keys(views).map((name, place) => h("a", { href: `#${name}`, title: `Press ${place + 1}` }, name[0].toUpperCase() + name.slice(1)));

async function show() {
  const address = location.hash, [name, query] = address.slice(1).split("?");
  const view = name === "episode" ? episodeView : views[name] ?? (report.evolutions.length ? evolutionView : runsView);
  const content = await view(new URLSearchParams(query));
  if (address !== location.hash) return;
  Object.values(views).forEach((other, place) => other === view ? tabs[place].setAttribute("aria-current", "page") : tabs[place].removeAttribute("aria-current"));
  document.querySelector("main").replaceChildren(h("div", {}, content));
  scrollTo(0, 0);
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const stops = [...document.querySelectorAll(".intervention, tbody td:first-child a, .trial > summary")], step = { j: 1, k: -1 }[event.key];
  if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
  tabs[event.key - 1]?.click();
  if (event.key === "/") {
    event.preventDefault();
    (document.querySelector("input") ?? tabs.at(-1)).click();
    setTimeout(() => document.querySelector("input")?.focus(), 50);
  }
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

unpack("index").then((index) => {
  report = index;
  report.names = Object.assign(Object.create(null), report.names);
  report.sets.forEach((set, place) => { set.place = place; });
  report.episodes = report.rows.map(([id, set, task, reward, cause, tokens, rules, request], place) => ({ id, set: report.sets[set], task, reward, cause, tokens, rules, request, place }));
  document.querySelector("nav").append(...tabs, h("button", { class: "csv", style: "margin-left: auto", click: switchTheme }, "Light / dark"));
  addEventListener("hashchange", show);
  addEventListener("keydown", onKey);
  return show();
});
