//! The first sentence of a piece of documentation.

const MAX_BYTES: usize = 200;
/// A comment that holds one of these is for lawyers or linters.
const NOTICES: [&str; 8] = [
    "copyright",
    "spdx-",
    "licensed under",
    "eslint",
    "ruff:",
    "coding=",
    "code generated",
    "usr/bin/env",
];

/// Empty if the documentation does not open with a description.
pub(super) fn first_sentence(doc: &str) -> String {
    let doc = doc.strip_prefix("r\"").unwrap_or(doc);
    let lines = doc.lines().map(|line| {
        line.trim()
            .trim_start_matches(['/', '*', '#', '!', '"', '\''])
            .trim_end_matches(['/', '*', '"', '\''])
            .trim()
    });
    // A rule of dashes heads a part of the file, and describes nothing.
    let is_prose = |line: &&str| {
        !line.is_empty() && !line.starts_with(['@', '-', '=', '─']) && !line.starts_with("```")
    };
    let paragraph = lines
        .skip_while(|line| line.is_empty())
        .take_while(is_prose)
        .collect::<Vec<_>>()
        .join(" ");
    let lower_case = paragraph.to_lowercase();
    if NOTICES.iter().any(|notice| lower_case.contains(notice)) {
        return String::new();
    }
    let paragraph = without_links(&paragraph)
        .replace("e.g. ", "e.g., ")
        .replace("i.e. ", "i.e., ");
    match paragraph
        .split_inclusive(". ")
        .next()
        .unwrap_or_default()
        .trim()
    {
        sentence if sentence.len() > MAX_BYTES => {
            let (whole_words, _) = sentence[..sentence.floor_char_boundary(MAX_BYTES)]
                .rsplit_once(' ')
                .unwrap_or_default();
            format!("{whole_words} ...")
        }
        // It only introduces a list.
        sentence if sentence.ends_with(':') => String::new(),
        sentence if sentence.ends_with(char::is_alphanumeric) => format!("{sentence}."),
        sentence => sentence.to_owned(),
    }
}

/// A Markdown link keeps its words.
fn without_links(text: &str) -> String {
    let mut plain = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("](") {
        let (start, words) = before.rsplit_once('[').unwrap_or(("", before));
        plain.push_str(start);
        plain.push_str(words);
        rest = after.split_once(')').map_or(after, |(_, rest)| rest);
    }
    (plain + rest).replace("[`", "`").replace("`]", "`")
}
