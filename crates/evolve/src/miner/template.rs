//! Finding the fixed wording that all requests share, and the blanks in it.

use regex::Regex;

use super::change::identifier;

/// Shorter shared text is chance.
const MIN_FIXED_BYTES: usize = 8;
/// A blank is recognised by this many words before it and after it.
const CONTEXT_WORDS: (usize, usize) = (7, 3);
const EMPTY_WORDS: [&str; 8] = [
    "this", "that", "these", "those", "with", "from", "your", "called",
];
/// Longer requests are documents, not forms, and comparing them would be slow.
const MAX_REQUEST_BYTES: usize = 4000;

/// A part of the requests that varies.
pub(super) struct Blank {
    /// The nearest free word of the text before it.
    pub name: String,
    /// Its first group, which has that name, is the blank.
    pub pattern: Regex,
}

impl Blank {
    pub fn read<'r>(&self, request: &'r str) -> Option<&'r str> {
        Some(self.pattern.captures(request)?.get(1)?.as_str())
    }
}

pub(super) fn blanks(requests: &[&str]) -> Vec<Blank> {
    let fixed = fixed_parts(requests);
    let mut blanks: Vec<Blank> = Vec::new();
    for (place, before) in fixed.iter().enumerate() {
        let words: Vec<&str> = before.split_inclusive(char::is_whitespace).collect();
        let before = words[words.len().saturating_sub(CONTEXT_WORDS.0)..].concat();
        let before = before
            .rsplit_once(". ")
            .map_or(before.as_str(), |(_, sentence)| sentence);
        let after = fixed.get(place + 1).map_or("$".to_owned(), |after| {
            escape(
                after
                    .split_inclusive(char::is_whitespace)
                    .take(CONTEXT_WORDS.1)
                    .collect::<String>()
                    .trim_end(),
            )
        });
        let name = (before.rsplit(|letter: char| !letter.is_alphabetic()))
            .map(|word| identifier(&word.to_lowercase()))
            .filter(|word| word.len() > 3 && !EMPTY_WORDS.contains(&word.as_str()))
            .find(|name| blanks.iter().all(|blank| blank.name != *name))
            .unwrap_or(format!("part{place}"));
        let pattern = Regex::new(&format!("{}(?<{name}>.+?){after}", escape(before)));
        blanks.extend(pattern.ok().map(|pattern| Blank { name, pattern }));
    }
    blanks
}

fn escape(text: &str) -> String {
    regex::escape(text).replace('\n', r"\n")
}

/// The longest runs of whole words that every request holds, in the shortest request's order.
fn fixed_parts<'r>(requests: &[&'r str]) -> Vec<&'r str> {
    let shortest = requests.iter().min_by_key(|request| request.len());
    let Some(&sample) = shortest.filter(|request| request.len() <= MAX_REQUEST_BYTES) else {
        return Vec::new();
    };
    let splits_word = |at: usize| {
        sample[..at].ends_with(char::is_alphanumeric)
            && sample[at..].starts_with(char::is_alphanumeric)
    };
    let cuts: Vec<usize> = (0..=sample.len())
        .filter(|&at| sample.is_char_boundary(at) && !splits_word(at))
        .collect();
    let mut parts = Vec::new();
    let mut first = 0;
    while first < cuts.len() {
        let is_shared = |end: &usize| {
            requests
                .iter()
                .all(|request| request.contains(&sample[cuts[first]..*end]))
        };
        let last = first + cuts[first..].partition_point(is_shared) - 1;
        if cuts[last] - cuts[first] >= MIN_FIXED_BYTES {
            parts.push(&sample[cuts[first]..cuts[last]]);
            first = last;
        } else {
            first += 1;
        }
    }
    parts
}
