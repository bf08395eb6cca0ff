// Everything is built from nodes, so a transcript's text can never become markup.

/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes */

/**
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (Array.isArray(child)) {
    for (const item of child) append(parent, item);
  } else if (child instanceof Node) {
    parent.append(child);
  } else if (child || child === 0) {
    parent.append(String(child));
  }
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {Child} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  append(element, children);
  return element;
}

/**
 * An HTML element.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * An SVG element.
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

/**
 * @param {Tone} tone
 * @param {Child[]} children
 */
export function toned(tone, ...children) {
  return h("span", { class: tone }, children);
}

/** @param {Child[]} children */
export function note(...children) {
  return h("p", { class: "soft" }, children);
}

/**
 * @param {Child[]} items
 * @returns {Child[]}
 */
export function joined(items, separator = ", ") {
  return items.filter(Boolean).flatMap((item, place) => (place ? [separator, item] : [item]));
}

/**
 * A chart with its heading and a sentence on how to read it.
 * @param {string} title
 * @param {string} caption
 * @param {Child[]} children
 */
export function figure(title, caption, ...children) {
  return h("figure", {}, h("figcaption", {}, h("h3", {}, title), note(caption)), children);
}
