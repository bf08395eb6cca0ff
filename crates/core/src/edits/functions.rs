//! Whole functions in code blocks, as edits of the file that defines them.
//!
//! A function is found by its keyword, and ends where its indentation does. In doubt, it is not found.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use snaffle_calls::only;

use super::indent::indent_of;
use super::{Replacement, is_blank, squeezed};
use crate::workspace::KnownFile;

const MAX_FUNCTIONS: usize = 16;
/// A version that is shorter by more is taken for an excerpt.
const MAX_LINES_LOST: usize = 3;

/// Modifiers, the keyword, Go's receiver, and the name.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^\s*(?:[a-z()]+ )*?(?:def|fn|fun|func|function) (?:\([^)]*\) )?(\w+)\s*[(<\[]";
    Regex::new(pattern).expect("the pattern compiles")
});
static CODE_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?ms)^```\w*\n(.*?)^```").expect("the pattern compiles"));

/// What the code blocks of a reply say of a file's functions.
pub(crate) enum Shown {
    /// New versions of some, in this order.
    Changed(Vec<Replacement>),
    /// Only functions as the file has them.
    Unchanged,
    /// No code, code with no sure place in the file, or two new versions.
    Unclear,
}

pub(crate) fn shown_functions(reply: &str, file: &KnownFile) -> Shown {
    if !file.is_whole {
        return Shown::Unclear;
    }
    let mut shown = Shown::Unclear;
    for block in CODE_BLOCK.captures_iter(reply).take(MAX_FUNCTIONS) {
        if !block[1].lines().any(|line| name_in(line).is_some()) {
            continue;
        }
        shown = match (shown, changes_in(&block[1], file)) {
            (_, None) => return Shown::Unclear,
            (Shown::Changed(_), Some(changes)) if !changes.is_empty() => return Shown::Unclear,
            (Shown::Changed(earlier), _) => Shown::Changed(earlier),
            (_, Some(changes)) if changes.is_empty() => Shown::Unchanged,
            (_, Some(changes)) => Shown::Changed(changes),
        };
    }
    shown
}

/// Whether one whole function could stand for this edit. An edit that misquotes the file may be meant for any.
pub(crate) fn concerns_one_function(edit: &Replacement, file: &KnownFile) -> bool {
    let headers = |text: &str| text.lines().filter_map(name_in).count();
    let opens_with_header = |text: &str| text.lines().next().and_then(name_in).is_some();
    let adds_outside = headers(&edit.new)
        > headers(&edit.old).max(usize::from(opens_with_header(&edit.new)))
        || (opens_with_header(&edit.old) && !opens_with_header(&edit.new));
    if !file.is_whole || edit.everywhere || adds_outside {
        return false;
    }
    let old = edit.old.trim();
    let Some(start) = file.text.find(old) else {
        return headers(&file.text) > 0;
    };
    let first = file.text[..start].matches('\n').count();
    let last = first + old.matches('\n').count();
    let lines = file.lines();
    let header = lines
        .iter()
        .take(first + 1)
        .rposition(|line| name_in(line).is_some());
    let function = header.and_then(|header| extent(&lines, header));
    function.is_some_and(|function| function.contains(&last))
}

/// `None` unless all of the block is accounted for, since half of a change is worse than none.
fn changes_in(block: &str, file: &KnownFile) -> Option<Vec<Replacement>> {
    let known = file.lines();
    let lines: Vec<&str> = block.lines().collect();
    let mut names = Vec::new();
    let mut changes = Vec::new();
    let mut next = 0;
    while next < lines.len() {
        let line = lines[next];
        let Some(name) = name_in(line) else {
            // Such as the function's class, its decorator or an import.
            let is_known = known.iter().any(|other| other.trim() == line.trim());
            if !is_known && !is_blank(line) && !is_comment(line) {
                return None;
            }
            next += 1;
            continue;
        };
        if names.contains(&name) || names.len() == MAX_FUNCTIONS {
            return None;
        }
        names.push(name);
        let shown = extent(&lines, next)?;
        next = shown.end;
        let old = only_definition(name, &known)?;
        let new = indented(&lines[shown], indent_of(old[0]));
        let new: Vec<&str> = new.iter().map(String::as_str).collect();
        if !is_whole_version(old, &new) {
            return None;
        }
        changes.extend(difference(old, &new, file));
    }
    Some(changes)
}

fn only_definition<'f>(name: &str, lines: &'f [&'f str]) -> Option<&'f [&'f str]> {
    let is_header =
        |place: &usize| lines[*place].contains(name) && name_in(lines[*place]) == Some(name);
    let start = only((0..lines.len()).filter(is_header))?;
    Some(&lines[extent(lines, start)?])
}

/// Whether the new lines can stand for the old ones, and lose nothing that a model leaves out only to be brief.
fn is_whole_version(old: &[&str], new: &[&str]) -> bool {
    let (before, after) = (Outline::of(old), Outline::of(new));
    after.signature == before.signature
        && after.body_lines > 0
        && after.body_lines + MAX_LINES_LOST >= before.body_lines
        && after.gaps <= before.gaps
        && after.comments >= before.comments
        && after.docstring_bytes >= before.docstring_bytes
        && after.indents_with == before.indents_with
}

struct Outline {
    signature: String,
    body_lines: usize,
    /// Lines such as `...`.
    gaps: usize,
    comments: usize,
    docstring_bytes: usize,
    indents_with: BTreeSet<char>,
}

impl Outline {
    fn of(function: &[&str]) -> Self {
        let count = |test: fn(&str) -> bool| function.iter().filter(|line| test(line)).count();
        let signature = signature_of(function);
        let text = squeezed(&function.concat());
        Self {
            signature: squeezed(&signature.concat()),
            body_lines: count(|line| !is_blank(line)).saturating_sub(signature.len()),
            gaps: count(|line| ["...", "…", "pass"].contains(&line.trim())),
            comments: count(|line| {
                is_comment(line) || line.contains("  # ") || line.contains("; // ")
            }),
            docstring_bytes: text.split("\"\"\"").nth(1).map_or(0, str::len),
            indents_with: function
                .iter()
                .flat_map(|line| indent_of(line).chars())
                .collect(),
        }
    }
}

/// The lines up to the one that opens the body.
fn signature_of<'f>(function: &'f [&'f str]) -> &'f [&'f str] {
    let last = function
        .iter()
        .position(|line| line.trim_end().ends_with([':', '{']));
    let opens_body = |last: &usize| {
        *last == 0
            || function[0].trim_end().ends_with(['(', ',', ')'])
            || function[*last].trim() == "{"
    };
    &function[..=last.filter(opens_body).unwrap_or(0)]
}

fn name_in(line: &str) -> Option<&str> {
    Some(HEADER.captures(line)?.get(1)?.as_str())
}

fn is_comment(line: &str) -> bool {
    let text = line.trim_start();
    text.starts_with("# ") || text.starts_with("//")
}

/// The lines of the function whose header is at `start`.
fn extent(lines: &[&str], start: usize) -> Option<Range<usize>> {
    let depth = indent_of(lines[start]).len();
    let mut end = start + 1;
    for (place, line) in lines.iter().enumerate().skip(start + 1) {
        if is_blank(line) || is_comment(line) {
            continue;
        }
        let text = line.trim();
        let is_level = indent_of(line).len() == depth;
        let goes_on = text.starts_with([')', '{', '}']) || ["end", "where"].contains(&text);
        if indent_of(line).len() > depth || (is_level && goes_on) {
            end = place + 1;
        } else {
            break;
        }
    }
    // A string of several lines may reach the margin, and then the function goes on past it.
    let text = lines[start..end].join("\n");
    let count = |mark: &str| text.matches(mark).count();
    let is_closed = count("{") == count("}")
        && count("(") == count(")")
        && count("[") == count("]")
        && count("\"\"\"") % 2 == 0
        && count("'''") % 2 == 0;
    if is_closed { Some(start..end) } else { None }
}

fn indented(function: &[&str], indent: &str) -> Vec<String> {
    let given = indent_of(function[0]);
    let mut lines = Vec::new();
    for line in function {
        if is_blank(line) {
            lines.push(String::new());
        } else {
            let rest = line.strip_prefix(given).unwrap_or(line);
            lines.push(format!("{indent}{}", rest.trim_end()));
        }
    }
    lines
}

/// The lines that differ, with as many others as make the old text unique in its file.
fn difference(old: &[&str], new: &[&str], file: &KnownFile) -> Option<Replacement> {
    let is_same = |(old, new): &(&&str, &&str)| old.trim_end() == **new;
    let mut same_start = old.iter().zip(new).take_while(is_same).count();
    if same_start == old.len() && same_start == new.len() {
        return None;
    }
    let mut same_end = (old[same_start..].iter().rev())
        .zip(new[same_start..].iter().rev())
        .take_while(is_same)
        .count();
    loop {
        let replacement = Replacement {
            old: old[same_start..old.len() - same_end].join("\n"),
            new: new[same_start..new.len() - same_end].join("\n"),
            everywhere: false,
        };
        let has_both_sides = !is_blank(&replacement.old) && !is_blank(&replacement.new);
        let is_unique = file.text.matches(&replacement.old).count() == 1;
        if (has_both_sides && is_unique) || same_start + same_end == 0 {
            return Some(replacement);
        }
        if same_start > 0 {
            same_start -= 1;
        } else {
            same_end -= 1;
        }
    }
}
