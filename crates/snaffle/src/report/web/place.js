// The reader's place in a view, which Back, Forward and a reload return to.
//
// The browser cannot restore it, since a view is drawn only after the browser has tried. So it is kept in the history.

/** @typedef {{ scroll: number, opened: number[], focus: number }} Place */

const SAVE_DELAY_MS = 200;

/** False from the moment that the address changes until its view is drawn. */
let isShown = false;
let timer = 0;

function folds() {
  return [...document.querySelectorAll("details")];
}

/** @returns {HTMLElement[]} */
function links() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main a")]);
}

function save() {
  clearTimeout(timer);
  if (!isShown) return;
  /** @type {Place} */
  const place = {
    scroll: scrollY,
    opened: folds().flatMap((fold, number) => (fold.open ? [number] : [])),
    focus: links().findIndex((link) => link.matches(":focus")),
  };
  history.replaceState(place, "");
}

function saveSoon() {
  clearTimeout(timer);
  timer = setTimeout(save, SAVE_DELAY_MS);
}

export function watchPlace() {
  history.scrollRestoration = "manual";
  addEventListener("scroll", saveSoon);
  addEventListener("toggle", saveSoon, true);
  // These come before the link or the menu has led away.
  addEventListener("click", save, true);
  addEventListener("change", save, true);
}

export function leavePlace() {
  isShown = false;
}

/** Goes to where the reader was, or on a first visit to the element that the address points at. */
export function enterPlace() {
  /** @type {Place | null} */
  const place = history.state;
  const target = document.querySelector(".target");
  if (place) {
    for (const [number, fold] of folds().entries()) fold.open = place.opened.includes(number);
    links()[place.focus]?.focus({ preventScroll: true });
    scrollTo(0, place.scroll);
  } else if (target instanceof HTMLElement) {
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: target.offsetHeight < innerHeight ? "center" : "start" });
    target.querySelector("mark")?.scrollIntoView({ block: "center" });
  } else {
    scrollTo(0, 0);
  }
  isShown = true;
}
