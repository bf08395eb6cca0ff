// CSV files, in which a number is a number and text is only text.

import { h } from "report/dom.js";

/** @typedef {string | number | null} Value */

const DIGITS = 10;

/** @param {Value} value */
function field(value) {
  if (value === null) return "";
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : String(+value.toPrecision(DIGITS));
  // A spreadsheet would run text that starts like a formula. Some take the full-width signs for these too.
  const isFormula = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/.test(value);
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/**
 * @param {string} name
 * @param {Value[][]} rows
 */
export function downloadCsv(name, rows) {
  const lines = rows.map((row) => `${row.map(field).join(",")}\r\n`);
  h("a", { href: URL.createObjectURL(new Blob(lines, { type: "text/csv" })), download: `${name}.csv` }).click();
}
