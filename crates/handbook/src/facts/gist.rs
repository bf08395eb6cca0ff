//! What an embedding model reads of a unit: its name, its summary, and then as many different words of its comments,
//! strings and identifiers as fit. Every token costs time, so no word is said twice.

use super::Span;
use crate::paths::{folder_of, is_front, name_of, stem_of};
use crate::words::{parts, words};

const MAX_WORDS: usize = 60;
/// The last words are kept for identifiers, which say what the code does where its comments do not.
const MAX_WORDS_WITH_PROSE: usize = 45;
/// A long unit repeats itself, and is not read to its end for a few more words.
const MAX_WORDS_READ: usize = 400;
const EMPTY_WORDS: [&str; 26] = [
    "self",
    "this",
    "str",
    "string",
    "int",
    "bool",
    "none",
    "some",
    "ok",
    "dict",
    "list",
    "any",
    "vec",
    "option",
    "optional",
    "args",
    "kwargs",
    "param",
    "returns",
    "the",
    "an",
    "of",
    "to",
    "is",
    "len",
    "isinstance",
];

pub(super) fn of(
    path: &str,
    span: &Span,
    summary: &str,
    prose: &[&str],
    identifiers: &[&str],
) -> String {
    let place = if is_front(path) {
        name_of(folder_of(path))
    } else {
        stem_of(path)
    };
    let spaced = |text: &str| words(text).flat_map(parts).collect::<Vec<_>>().join(" ");
    let mut gist = format!(
        "{} ({}). {}",
        spaced(&span.name),
        spaced(place),
        spaced(summary)
    );
    let mut said: Vec<String> = words(&gist).map(str::to_owned).collect();
    for (texts, max_words) in [(prose, MAX_WORDS_WITH_PROSE), (identifiers, MAX_WORDS)] {
        gist.push('.');
        for part in texts
            .iter()
            .flat_map(|text| words(text))
            .take(MAX_WORDS_READ)
            .flat_map(parts)
        {
            if said.len() >= max_words {
                break;
            }
            let is_word = part.len() > 1
                && part.starts_with(char::is_alphabetic)
                && !EMPTY_WORDS.contains(&&*part);
            if is_word && !said.contains(&part) {
                gist.push(' ');
                gist.push_str(&part);
                said.push(part);
            }
        }
    }
    gist
}
