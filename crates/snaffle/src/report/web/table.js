// Tables that sort, grow, export as CSV, and fit a phone.

import { amendAddress, currentQuery } from "report/address.js";
import { downloadCsv } from "report/csv.js";
import { fill, h, note } from "report/dom.js";
import { whole } from "report/words.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => string | number | null} [value] What is exported and sorted by.
 * @property {(item: Item) => Child} [draw] What is shown, if not the value.
 * @property {boolean} [decides] On a phone, it stays beside the first column, and the others go below.
 * @property {boolean} [onlyInCsv]
 */

const FIRST_ROWS = 50;
const MORE_ROWS = 200;

/**
 * @template Item
 * @param {Column<Item>} column
 * @param {Item} item
 * @returns {Child}
 */
function contentOf(column, item) {
  if (column.draw) return column.draw(item);
  const value = column.value?.(item);
  return typeof value === "number" ? whole(value) : value;
}

/**
 * Numbers sort with the highest first, and text from A. A `-` before the title turns that round.
 * @template Item
 * @param {Item[]} items
 * @param {Column<Item>[]} columns
 * @param {string} order
 */
function sorted(items, columns, order) {
  const valueIn = columns.find((column) => column.title === order.replace(/^-/, ""))?.value;
  if (!valueIn) return items;
  const direction = order.startsWith("-") ? -1 : 1;
  const collator = new Intl.Collator("en", { numeric: true });
  return items.toSorted((firstItem, secondItem) => {
    const first = valueIn(firstItem);
    const second = valueIn(secondItem);
    if (first === null || second === null) return Number(first === null) - Number(second === null);
    if (typeof first === "number" && typeof second === "number") return direction * (second - first);
    return direction * collator.compare(String(first), String(second));
  });
}

/**
 * @template Item
 * @param {string} name
 * @param {Item[]} items
 * @param {Column<Item>[]} columns
 */
function exportCsv(name, items, columns) {
  const exported = columns.filter((column) => column.value);
  const rows = items.map((item) => exported.map((column) => column.value?.(item) ?? null));
  downloadCsv(name, [exported.map((column) => column.title), ...rows]);
}

/**
 * Its order and its length are kept in the address. All items are exported, however many are shown.
 * @template Item
 * @param {string} name Unique in its view.
 * @param {Item[]} items
 * @param {Column<Item>[]} columns
 */
export function table(name, items, columns, firstRows = FIRST_ROWS) {
  if (!items.length) return note("None.");
  const holder = h("div", { "data-table": name });
  const shown = columns.filter((column) => !column.onlyInCsv);
  const classes = shown.map((column) => {
    const isNumber = items.some((item) => typeof column.value?.(item) === "number");
    return `${isNumber ? "number" : ""} ${column.decides ? "decides" : ""}`;
  });

  /** @param {Query} changes */
  function redraw(changes) {
    amendAddress(changes);
    draw();
  }

  /** @param {Item} item */
  function row(item) {
    const cells = shown.map((column, place) =>
      h("td", { class: classes[place], "data-title": column.title }, contentOf(column, item)),
    );
    return h("tr", {}, cells);
  }

  function draw() {
    const order = currentQuery().get(`${name}.order`) ?? "";
    const length = Number(currentQuery().get(`${name}.rows`)) || firstRows;
    const ordered = sorted(items, columns, order);
    const headings = shown.map(({ title, value }, place) => {
      const sort = () => redraw({ [`${name}.order`]: order === title ? `-${title}` : title });
      const button = h("button", { click: sort, class: order.replace(/^-/, "") === title && "sorted" }, title);
      return h("th", { class: classes[place] }, value ? button : title);
    });
    const showMore = () => redraw({ [`${name}.rows`]: length + MORE_ROWS });
    const body = h("tbody", {}, ordered.slice(0, length).map(row));
    fill(
      holder,
      h("div", { class: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, headings)), body)),
      h(
        "div",
        { class: "controls" },
        items.length > length && h("button", { click: showMore }, `Show more (${whole(items.length - length)} left)`),
        h("button", { click: () => exportCsv(name, ordered, columns) }, "Export CSV"),
      ),
    );
  }

  draw();
  return holder;
}
