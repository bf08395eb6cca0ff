"use strict";
// Everything is built from nodes, so a transcript's text can never become markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const h = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const link = (text, view, query = {}) => h("a", { href: `#${view}?${new URLSearchParams(query)}` }, text);
const soft = (...children) => h("span", { class: "soft" }, children);
const count = (number) => Math.round(number).toLocaleString("en");
const signed = (number) => `${number > 0 ? "+" : ""}${number.toFixed(1)}`;
const tone = (number) => number > 0 ? "gain" : number < 0 ? "loss" : "soft";
const joined = (items) => items.flatMap((item, place) => place ? [", ", item] : [item]);
const cards = (pairs) => h("div", { class: "cards" }, pairs.map(([value, label]) => h("div", { class: "card" }, h("b", {}, value), soft(label))));

async function unpack(id) {
  if (document.readyState === "loading" && !document.getElementById(id)?.nextSibling) {
    await new Promise((done) => addEventListener("DOMContentLoaded", done));
  }
  const text = atob(document.getElementById(id).textContent), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// A spreadsheet would run text that starts like a formula.
function csvCell(cell) {
  const text = h("span", {}, cell).textContent;
  const isFormula = /^[\t\r]|^\s*[=+\-@]/.test(text) && !/^[+-]?[\d.,]+$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// A heading that starts with > is of numbers. Only the first `shown` items are drawn, and all are exported.
function table(name, headings, items, row, shown = Infinity) {
  if (!items.length) return h("p", { class: "soft" }, "None.");
  const titles = headings.map((heading) => heading.replace(">", ""));
  const line = (tag, cells) => h("tr", {}, cells.map((cell, place) => h(tag, { class: headings[place][0] === ">" && "number" }, cell)));
  const save = () => {
    const lines = [titles, ...items.map(row)].map((cells) => cells.map(csvCell).join(",") + "\r\n");
    h("a", { href: URL.createObjectURL(new Blob(lines, { type: "text/csv" })), download: `${name}.csv` }).click();
  };
  return [
    h("div", { class: "scroll" }, h("table", {}, h("thead", {}, line("th", titles)), h("tbody", {}, items.slice(0, shown).map((item) => line("td", row(item)))))),
    h("button", { class: "csv", click: save }, "Export CSV"),
  ];
}

// The axis is the same to the left of zero as to the right, so a loss looks as large as a gain.
function interval(points, [low, high], reach = 100) {
  const x = (value) => 100 + 94 * value / reach;
  return svg("svg", { width: 200, height: 20, class: tone(points), role: "img", "aria-label": `${signed(points)} points, from ${signed(low)} to ${signed(high)}` },
    svg("line", { class: "zero", x1: 100, x2: 100, y1: 0, y2: 20 }),
    svg("line", { class: "range", x1: x(low), x2: x(high), y1: 10, y2: 10 }),
    svg("circle", { cx: x(points), cy: 10, r: 4 }));
}

let report;
const harnessName = (version) => report.names[version] || version.slice(0, 8) || "as recorded";
const modelName = (model) => model.split("/").pop();
const setName = (set) => `${set.env}${set.split && ` ${set.split}`}, ${modelName(set.model)}, ${harnessName(set.harness)}`;
function cost(usage) {
  const { input, output, cache_read, cache_write } = report.prices;
  const total = (usage.input - usage.cache_read - usage.cache_write) * input + usage.output * output + usage.cache_read * cache_read + usage.cache_write * cache_write;
  return report.priced ? (total / 1e6).toFixed(4) : count(total);
}
