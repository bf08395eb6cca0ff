//! Calls that are meant to be made again and again: scrolling, key presses and polling.

use crate::Call;
use crate::facts::{Exchange, Facts};
use crate::prose::Words;

/// The bytes at the start of a result, and at the end of a request, that are read.
const REACH: usize = 600;

/// In a tool's name, or its `action`: each call moves something on, though its answer is always the same.
const STEPPING: &[&str] = &[
    "scroll",
    "swipe",
    "press",
    "keypress",
    "keystroke",
    "keys",
    "hotkey",
    "keyboard",
    "tap",
    "click",
    "arrow",
    "page down",
    "page up",
    "next",
    "previous",
    "forward",
    "back",
    "step",
    "advance",
    "move",
    "turn",
    "rotate",
    "zoom",
    "undo",
    "redo",
    "increment",
    "decrement",
    "increase",
    "decrease",
    "volume",
    "skip",
    "roll",
    "flip",
    "draw",
    "random",
    "tick",
];
/// In a tool's name or its arguments: it looks at something that changes by itself.
const WATCHING: &[&str] = &[
    "sleep",
    "wait",
    "poll",
    "watch",
    "progress",
    "bash output",
    "task output",
    "write stdin",
    "screenshot",
];
const UNFINISHED: &[&str] = &[
    "pending",
    "running",
    "queued",
    "in progress",
    "processing",
    "building",
    "starting",
    "provisioning",
    "deploying",
    "initializing",
    "loading",
    "waiting",
    "busy",
    "not ready",
    "not yet",
    "not finished",
    "not done",
    "no new",
    "try again",
    "done false",
    "ready false",
    "finished false",
    "complete false",
    "completed false",
    "eta",
];
const NO_EFFECT: &[&str] = &[
    "already at",
    "nothing happens",
    "cannot",
    "can't",
    "no effect",
    "no more",
];
const ASKS_TO_WATCH: &[&str] = &[
    "keep checking",
    "keep trying",
    "keep polling",
    "keep watching",
    "poll",
    "wait until",
    "wait for",
    "monitor",
];
const NUMBERS: [&[&str]; 11] = [
    &["two", "twice", "both", "pair", "double"],
    &["three", "thrice"],
    &["four"],
    &["five"],
    &["six"],
    &["seven"],
    &["eight"],
    &["nine"],
    &["ten"],
    &["eleven"],
    &["twelve", "dozen"],
];

fn head(text: &str) -> Words {
    Words::of_name(&text[..text.floor_char_boundary(REACH)])
}

fn request(facts: &Facts) -> Words {
    let text = facts.user_turns.last().map_or("", |text| text);
    Words::of(&text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..])
}

/// Whether two such calls do more than one.
pub(crate) fn is_step(call: &Call) -> bool {
    let action = call
        .argument("action")
        .and_then(|action| action.as_str())
        .unwrap_or_default();
    let name = Words::of_name(&call.name);
    name.has(STEPPING) && !name.has(&["file", "files", "list", "get"])
        || head(action).starts_with(STEPPING)
        || [call.name.as_str(), action].contains(&"key")
}

/// Whether the user's request names this count, as in "book two seats".
pub(crate) fn is_count_requested(facts: &Facts, count: usize) -> bool {
    let request = request(facts);
    let in_words = count.checked_sub(2).and_then(|place| NUMBERS.get(place));
    request.has(&[&count.to_string()]) || in_words.is_some_and(|words| request.has(words))
}

/// Whether making this call again may be progress, although it has given the same result `times` times.
pub(crate) fn is_meant_to_repeat(facts: &Facts, exchange: &Exchange, times: usize) -> bool {
    if exchange.failed() {
        return false;
    }
    let result = head(&exchange.result);
    if is_step(&exchange.call) {
        return !result.has(NO_EFFECT);
    }
    let request = request(facts);
    let asks_for_more = |count: usize| {
        let in_words = NUMBERS.get(count - 2).map_or("", |words| words[0]);
        request.has(&[&format!("{count} times"), &format!("{in_words} times")])
    };
    // A long result that holds such a word is more likely a file than a status.
    let is_unfinished =
        exchange.result.len() <= REACH && (result.has(UNFINISHED) || exchange.result.contains('%'));
    is_unfinished
        || head(&exchange.signature).has(WATCHING)
        || request.has(ASKS_TO_WATCH)
        || (times.max(1) + 1..=100).any(asks_for_more)
}
