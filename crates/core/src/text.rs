//! Small operations on text that several parts share.

/// Opens everything that a harness says to the model.
const MARKER: &str = "[harness note]";
const ESCAPED_MARKER: &str = "[harness-note]";

pub(crate) fn marked(note: &str) -> String {
    format!("{MARKER} {}", escape_marker(note))
}

/// Keeps a page or a file from posing as the harness.
pub(crate) fn escape_marker(text: &str) -> String {
    text.replace(MARKER, ESCAPED_MARKER)
}

/// A reply without the lines in which it repeats a note, if it has any.
pub(crate) fn without_notes(text: &str) -> Option<String> {
    if !text.contains(MARKER) {
        return None;
    }
    let own_words = text.lines().map(|line| {
        line.split_once(MARKER)
            .map_or(line, |(before, _note)| before)
    });
    Some(own_words.collect::<Vec<_>>().join("\n").trim().to_owned())
}

pub(crate) fn append_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() {
        text.push_str(if text.ends_with('\n') { "\n" } else { "\n\n" });
    }
    text.push_str(paragraph);
}

/// The first `max_chars` characters, with an ellipsis if there were more.
pub fn shorten(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(
        || text.to_owned(),
        |(end, _)| format!("{}...", &text[..end]),
    )
}

pub(crate) fn first_words(text: &str, max_words: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    if words.len() <= max_words {
        text.to_owned()
    } else {
        format!("{}...", words[..max_words].join(" "))
    }
}

/// Whether `value` stands in `text` on its own, not as part of a longer word or number.
pub fn mentions(text: &str, value: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric();
    !value.is_empty()
        && text.match_indices(value).any(|(start, _)| {
            let runs_in = value.starts_with(is_word) && text[..start].ends_with(is_word);
            let runs_on =
                value.ends_with(is_word) && text[start + value.len()..].starts_with(is_word);
            !runs_in && !runs_on
        })
}

/// The paths and compound identifiers in a text: what a later call could not guess, and may need.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    const LENGTHS: std::ops::RangeInclusive<usize> = 4..=120;
    // The letter of an escape is no part of the word after it: "\nTesting" holds no `nTesting`.
    let pieces = text.split("\\n").flat_map(|line| line.split("\\t"));
    let words = pieces.flat_map(|piece| {
        piece.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_./-".contains(letter))
    });
    let parts = words.flat_map(|word| {
        let is_path = word.contains('/');
        word.trim_end_matches(['.', '/', '-'])
            .split(move |letter| !is_path && letter == '.')
    });
    parts
        .map(|name| name.trim_start_matches(['.', '/', '-']))
        .filter(|name| {
            let bytes = name.as_bytes();
            let is_compound = name.contains(['_', '/'])
                || bytes
                    .windows(2)
                    .any(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
                || (name.contains(|letter: char| letter.is_ascii_digit())
                    && name.starts_with(char::is_uppercase));
            LENGTHS.contains(&name.len())
                && is_compound
                && bytes.iter().any(u8::is_ascii_alphabetic)
        })
}
