// Numbers and times, as people read them.

/** @param {number} number */
export function whole(number) {
  return Math.round(number).toLocaleString("en");
}

/** @param {number} number */
export function signed(number) {
  return `${number > 0 ? "+" : ""}${number.toFixed(1)}`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** @param {number} amount In the unit of the prices. */
export function money(amount) {
  return amount >= 1 ? amount.toFixed(2) : amount.toLocaleString("en", { maximumSignificantDigits: 3 });
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

/** @param {number} seconds Since 1970. */
export function moment(seconds) {
  return new Date(1000 * seconds).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
}

/**
 * @param {number} change Higher is better.
 * @returns {Tone}
 */
export function toneOf(change) {
  if (change === 0) return "soft";
  return change > 0 ? "gain" : "loss";
}
