//! Whole functions in code blocks, as edits of the file that defines them.
//!
//! A function is found by its keyword, and ends where its indentation does. In doubt, it is not found.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::indent::indent_of;
use super::{Replacement, is_blank, squeezed};
use crate::workspace::KnownFile;

const MAX_FUNCTIONS: usize = 16;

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

/// Whether an edit with this old text may be meant for a function. One that misquotes the file may be meant for any.
pub(crate) fn concerns_a_function(old: &str, file: &KnownFile) -> bool {
    let lines = file.lines();
    let start = file.text.find(old.trim());
    let line = start.map(|start| file.text[..start].matches('\n').count());
    let header = (0..lines.len())
        .rfind(|place| line.is_none_or(|line| *place <= line) && name_in(lines[*place]).is_some());
    let function = header.and_then(|header| extent(&lines, header));
    file.is_whole
        && function.is_some_and(|function| line.is_none_or(|line| function.contains(&line)))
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
    let headers: Vec<usize> = (0..lines.len()).filter(is_header).collect();
    let [start] = headers[..] else {
        return None;
    };
    Some(&lines[extent(lines, start)?])
}

/// Whether the new lines can stand for the old ones, and lose nothing that a model leaves out only to be brief.
fn is_whole_version(old: &[&str], new: &[&str]) -> bool {
    let count =
        |lines: &[&str], test: fn(&str) -> bool| lines.iter().filter(|line| test(line)).count();
    let has = |lines, test| count(lines, test) > 0;
    let is_gap: fn(&str) -> bool = |line| ["...", "…", "pass"].contains(&line.trim());
    let is_docstring: fn(&str) -> bool = |line| line.trim_start().starts_with("\"\"\"");
    let has_tab: fn(&str) -> bool = |line| indent_of(line).contains('\t');
    let has_space: fn(&str) -> bool = |line| indent_of(line).contains(' ');
    let signature = |lines| squeezed(&signature_of(lines).concat());
    signature(old) == signature(new)
        && new.len() > signature_of(new).len()
        && count(new, is_gap) <= count(old, is_gap)
        && count(new, is_comment) >= count(old, is_comment)
        && (has(new, is_docstring) || !has(old, is_docstring))
        && has(new, has_tab) == has(old, has_tab)
        && has(new, has_space) == has(old, has_space)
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
