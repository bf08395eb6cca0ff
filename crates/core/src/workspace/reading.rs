//! Getting a file's lines out of a tool's result.

use super::GAP;
use crate::paths;
use crate::profile::reads;

const MAX_LINE_NUMBER: usize = 100_000;
/// How many lines may come before the first numbered one.
const MAX_HEADING_LINES: usize = 6;

pub(crate) struct Shown<'r> {
    pub lines: Vec<&'r str>,
    /// Counted from 1.
    pub first_line: Option<usize>,
    pub is_whole: bool,
}

/// How much of a file a call asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    All,
    /// At most so many lines from the top.
    Top(usize),
    Part,
}

pub(crate) struct NumberedLine<'l> {
    pub number: usize,
    pub separator: char,
    pub text: &'l str,
}

/// Reads `  12→text`, `12<tab>text`, `12: text` and `12| text`.
pub(crate) fn numbered_line(line: &str) -> Option<NumberedLine<'_>> {
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_at(line.find(|letter: char| !letter.is_ascii_digit())?);
    let rest = if rest.starts_with(" |") {
        &rest[1..]
    } else {
        rest
    };
    let separator = rest
        .chars()
        .next()
        .filter(|letter| matches!(letter, '\t' | '→' | ':' | '|'))?;
    let text = &rest[separator.len_utf8()..];
    let text = if matches!(separator, ':' | '|') && !text.is_empty() {
        text.strip_prefix(' ')?
    } else {
        text
    };
    Some(NumberedLine {
        number: digits.parse().ok()?,
        separator,
        text,
    })
}

/// The lines that a read shows. `None` if it is in a form that is not understood.
pub(crate) fn read<'r>(path: &str, result: &'r str, extent: Extent) -> Option<Shown<'r>> {
    let has_numbers = result
        .split('\n')
        .take(MAX_HEADING_LINES)
        .any(|line| numbered_line(line).is_some());
    let is_data = reads()
        .data_extensions
        .iter()
        .any(|extension| extension == paths::extension(path));
    if has_numbers {
        return if is_data {
            None
        } else {
            numbered(result, extent)
        };
    }
    let starts_with_digit = |line: &&str| {
        line.trim_start_matches([' ', 'L'])
            .starts_with(|c: char| c.is_ascii_digit())
    };
    let is_tagged = result.lines().filter(starts_with_digit).count() * 2 > result.lines().count();
    let is_wrapped = result.trim_start().starts_with(['{', '['])
        && !paths::extension(path).starts_with("json")
        && serde_json::from_str::<serde::de::IgnoredAny>(result).is_ok();
    if is_tagged || is_wrapped || paths::extension(path) == "ipynb" {
        None
    } else {
        Some(plain(result, extent))
    }
}

pub(crate) fn plain(result: &str, extent: Extent) -> Shown<'_> {
    let mut lines: Vec<&str> = result.split('\n').collect();
    let mut is_cut = false;
    for line in &mut lines {
        if reads().cut.is_match(line) {
            *line = GAP;
            is_cut = true;
        }
    }
    let is_whole = !is_cut && reaches_end(extent, result.lines().count());
    if !is_whole && lines.last() == Some(&"") {
        lines.pop();
    }
    Shown {
        lines,
        first_line: None,
        is_whole,
    }
}

/// The run of numbered lines in a result, such as the snippet that follows an edit.
pub(crate) fn numbered(result: &str, extent: Extent) -> Option<Shown<'_>> {
    let mut lines = Vec::new();
    let mut first_line = None;
    // In YAML or a table, lines such as `1: one` among others are the file's own.
    let mut could_be_own = false;
    let mut has_loose_text = false;
    let mut is_cut = false;
    for line in result.split('\n') {
        let is_notice = reads().cut.is_match(line);
        is_cut |= is_notice;
        let Some(found) = numbered_line(line) else {
            has_loose_text |=
                !is_notice && !line.trim().is_empty() && !line.starts_with(['<', '(', '[', '`']);
            continue;
        };
        could_be_own |= matches!(found.separator, ':' | '|');
        let expected = *first_line.get_or_insert(found.number) + lines.len();
        if found.number < expected.max(1) || found.number > MAX_LINE_NUMBER {
            return None;
        }
        is_cut |= found.number > expected;
        lines.resize(lines.len() + found.number - expected, GAP);
        lines.push(if is_notice { GAP } else { found.text });
    }
    if could_be_own && has_loose_text {
        return None;
    }
    // A file of which only a few lines happen to begin with a number.
    if lines.len() + 2 * MAX_HEADING_LINES < result.lines().count() / 2
        || (lines.len() < 2 && first_line != Some(1))
    {
        return None;
    }
    let is_whole = first_line == Some(1) && !is_cut && reaches_end(extent, lines.len());
    // Most tools do not show whether the last line ends in a break.
    if is_whole && lines.last() != Some(&"") {
        lines.push("");
    }
    Some(Shown {
        lines,
        first_line,
        is_whole,
    })
}

fn reaches_end(extent: Extent, lines: usize) -> bool {
    match extent {
        Extent::All => !reads().silent_limits.contains(&lines),
        Extent::Top(most) => lines + 1 < most && reaches_end(Extent::All, lines),
        Extent::Part => false,
    }
}
