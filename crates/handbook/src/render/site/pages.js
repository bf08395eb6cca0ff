// The pages. All text from the tree enters the document as text nodes.

const main = document.querySelector("main");
const search = document.getElementById("search");

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const list = (items, tag = "ul") => h(tag, {}, items.map((item) => h("li", {}, item)));
const section = (title, items, tag) => (items.length ? [h("h2", {}, title), list(items, tag)] : []);
const joined = (items) => items.flatMap((item, place) => (place ? [", ", item] : [item]));

const label = (id) => units[id].name || files[units[id].file].path;
const place = (id) => `${files[units[id].file].path}:${units[id].lines.first}-${units[id].lines.last}`;
const stageLink = (number) => h("a", { href: `#stage/${number}` }, stages[number].name);
const fileLink = (number) => h("a", { href: `#file/${number}` }, files[number].path);
const unitLink = (id) => h("a", { href: `#unit/${id}` }, label(id));
const tags = (id) => units[id].paths.map((path) => h("span", { class: "tag" }, path));
const unitLine = (id) => [unitLink(id), tags(id), " ", units[id].summary, " ", h("small", {}, place(id))];
const fileLine = (number) => [fileLink(number), " ", units[files[number].units[0]]?.summary];
const registerLine = (number) => [
  h("a", { href: `#state/${number}` }, registers[number].name), " ",
  h("small", {}, `written in ${registers[number].writes.length}, read in ${registers[number].reads.length}`),
];

const arrow = (d) => svg("path", { d, "marker-end": "url(#tip)" });

function figure(title, height, parts) {
  const shape = svg("path", { d: "M0,0 L8,4 L0,8z" });
  const tip = svg("marker", { id: "tip", viewBox: "0 0 8 8", refX: 4, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" }, shape);
  return h("div", { class: "diagram" }, svg("svg", { width: 680, height, role: "img", "aria-label": title }, tip, parts));
}

// The steps run down the page, and an arrow leads from the last that repeats back to the first.
function diagram() {
  const steps = stages.filter((stage) => stage.is_step);
  const [row, left, width, height] = [44, 40, 170, 26];
  const boxes = steps.map((stage, number) => [
    number > 0 && arrow(`M${left + width / 2},${(number - 1) * row + height + 1} V${number * row - 4}`),
    svg("a", { href: `#stage/${number}` },
      svg("rect", { x: left, y: number * row + 1, width, height, rx: 5 }),
      svg("text", { x: left + 10, y: number * row + 18 }, `${number + 1}. ${stage.name}`)),
    stage.leaders.slice(0, 1).map((id) => svg("a", { href: `#unit/${id}` }, svg("text", { x: left + width + 14, y: number * row + 18 }, label(id)))),
  ]);
  const [first, last] = [steps.findIndex((stage) => stage.is_repeated), steps.findLastIndex((stage) => stage.is_repeated)];
  const back = first < last && arrow(`M${left},${last * row + 14} H10 V${first * row + 14} H${left - 5}`);
  return figure("The steps of one request", steps.length * row, [back, boxes]);
}

// With no steps to follow, each stage has an arrow to the one that it uses most.
function usesDiagram() {
  const [row, width] = [32, 420];
  const middle = (number) => number * row + 14;
  const parts = stages.slice(0, map.numbered).map((stage, number) => {
    const used = stage.uses.find((other) => other < map.numbered);
    const reach = width + 30 + 14 * Math.abs(used - number);
    return [
      used !== undefined && arrow(`M${width},${middle(number) + 4} C${reach},${middle(number)} ${reach},${middle(used)} ${width + 6},${middle(used) - 4}`),
      svg("a", { href: `#stage/${number}` },
        svg("rect", { x: 1, y: number * row + 1, width: width - 1, height: 26, rx: 5 }),
        svg("text", { x: 10, y: middle(number) + 4 }, `${number + 1}. ${stage.name}`.slice(0, 60))),
    ];
  });
  return figure("Which stage uses which", map.numbered * row, parts);
}

function stageEntry(number) {
  const { summary, is_step, leaders, files: own } = stages[number];
  if (is_step) return [stageLink(number), " ", summary, list(leaders.map(unitLine))];
  return [stageLink(number), " ", summary, " ", h("small", {}, `${own.length} ${own.length === 1 ? "file" : "files"}`)];
}

function overviewPage() {
  const numbers = [...stages.keys()];
  const flow = () => [
    h("p", {}, "One request runs from top to bottom. The steps are found by names and calls, so check them in the source."),
    diagram(),
    map.way_in.length > 0 && h("p", {}, "The way in: ", map.way_in.map((id, place) => [place > 0 && " → ", unitLink(id)])),
    map.missing_steps.length > 0 && h("p", {}, `Not found: ${map.missing_steps.join(", ").toLowerCase()}.`),
  ];
  return [
    h("h1", {}, `${map.title}, by behaviour`),
    h("p", {}, map.summary),
    stages[0]?.is_step ? flow() : [h("p", {}, "No agent's loop was found here, so the stages are not the steps of a request."), usesDiagram()],
    section("Stages", numbers.slice(0, map.numbered).map(stageEntry), "ol"),
    section("Support", numbers.slice(map.numbered).map(stageEntry)),
    section("Shared state", map.ranked_registers.slice(0, 12).map(registerLine)),
    section("Not fully mapped", map.problems),
  ];
}

function stagePage(number) {
  const stage = stages[number];
  const rarePaths = Object.entries(stage.rare_paths).filter(([, ids]) => ids.length);
  const isTouched = (register) => unitsOf(registers[register]).some((id) => units[id].stage === number);
  return [
    h("h1", {}, stage.name),
    h("p", {}, stage.summary),
    stage.uses.length > 0 && h("p", {}, "Uses: ", joined(stage.uses.map(stageLink))),
    section("Start here", stage.leaders.map(unitLine)),
    section("Rare paths", rarePaths.map(([name, ids]) => [`${name}: `, joined(ids.map(unitLink))])),
    section("State", map.ranked_registers.filter(isTouched).slice(0, 12).map(registerLine)),
    section("Files", stage.files.map(fileLine)),
    section("Related functions", stage.members.filter((id) => !stage.leaders.includes(id)).map(unitLine)),
  ];
}

function filePage(number) {
  return [h("h1", {}, files[number].path), h("p", {}, "In ", stageLink(files[number].stage)), section("Units", files[number].units.map(unitLine))];
}

function unitPage(id) {
  const { summary, file, stage, lines, uses, guesses } = units[id];
  const source = files[file].source?.split(/\r?\n/).slice(lines.first - 1, lines.last);
  return [
    h("h1", {}, label(id)),
    h("p", {}, summary),
    h("p", {}, fileLink(file), `:${lines.first}-${lines.last}, in `, stageLink(stage), tags(id)),
    source && h("pre", {}, source.map((line, place) => h("span", { "data-line": lines.first + place }, `${line}\n`))),
    section("State", registersOf[id].map(registerLine)),
    section("Uses", uses.filter((other) => !guesses.includes(other)).map(unitLine)),
    section("Used by", callers[id].filter((other) => !units[other].guesses.includes(id)).map(unitLine)),
  ];
}

function statePage(number) {
  if (!registers[number]) return [h("h1", {}, "State"), list(map.ranked_registers.map(registerLine))];
  const site = ({ unit, line }) => [unitLink(unit), " ", h("small", {}, `${files[units[unit].file].path}:${line}`)];
  const { name, writes, reads } = registers[number];
  return [h("h1", {}, name), section("Written by", writes.map(site)), section("Read by", reads.map(site))];
}

function searchPage(request) {
  const ids = locate(request).slice(0, 40);
  const state = [...registers.keys()].filter((number) => registers[number].name.toLowerCase().includes(request.toLowerCase()));
  if (!ids.length && !state.length) return h("p", {}, "Nothing matches.");
  return [section("Sites", ids.map(unitLine), "ol"), section("State", state.slice(0, 20).map(registerLine))];
}

function pageAt(hash) {
  const [kind, digits] = hash.slice(1).split("/");
  const number = Number(digits);
  if (kind === "stage" && stages[number]) return stagePage(number);
  if (kind === "file" && files[number]) return filePage(number);
  if (kind === "unit" && units[number]) return unitPage(number);
  return kind === "state" ? statePage(number) : overviewPage();
}

function show() {
  const request = search.value.trim();
  main.replaceChildren(h("div", {}, request ? searchPage(request) : pageAt(location.hash)));
}

function leaveSearch() {
  search.value = "";
  show();
  scrollTo(0, 0);
}

document.title = document.getElementById("home").textContent = `${map.title} handbook`;
// A large tree takes a moment to rank, so typing goes first.
let waiting;
search.addEventListener("input", () => {
  clearTimeout(waiting);
  if (units.length < 3000) show();
  else waiting = setTimeout(show, 200);
});
addEventListener("hashchange", leaveSearch);
// A link to the page that lies under the search changes no address.
addEventListener("click", (event) => {
  if (event.target.closest("a")?.getAttribute("href") === (location.hash || "#")) leaveSearch();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
show();
