//! Reads JSON, its near misses and Python literals, wherever they have one reading.

mod string;

use std::cell::Cell;

use serde::de::IgnoredAny;

use crate::cursor::Cursor;
use crate::fault::{Fault, excerpt};
use crate::limits;
use crate::node::{Members, Node};
use crate::tag::Tag;

pub fn is_strict(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Reads one value and leaves the cursor after it.
pub fn value(cursor: &mut Cursor) -> Result<Node, Fault> {
    nested(cursor, 0)
}

/// Reads text that is one value and nothing else, with every brace closed.
pub fn whole(text: &str) -> Result<Node, Fault> {
    let saw_end = Cell::new(false);
    let mut cursor = Cursor::new(text, 0, &saw_end);
    let node = nested(&mut cursor, 1)?;
    if cursor.after_space().at_end() {
        Ok(node)
    } else {
        Err(unexpected(cursor, "nothing more"))
    }
}

/// Reads a call's argument text, which may be fenced, repeated or followed by stray tokens.
pub fn arguments(text: &str) -> Result<Node, Fault> {
    framed(text).or_else(|fault| {
        let text = text.trim();
        let respelled = if text.starts_with("{\\\"") {
            // Escaped as a string, but without the quotes around it.
            serde_json::from_str(&format!("\"{text}\"")).ok()
        } else {
            // Members without the braces around them.
            if text.contains([':', '=']) && !text.starts_with('{') {
                Some(format!("{{{text}"))
            } else {
                None
            }
        };
        respelled.and_then(|text| framed(&text).ok()).ok_or(fault)
    })
}

fn framed(text: &str) -> Result<Node, Fault> {
    let saw_end = Cell::new(false);
    let mut cursor = Cursor::new(text, 0, &saw_end);
    let mut found = None;
    loop {
        cursor.skip_space();
        if cursor.at_end() {
            return Ok(found.unwrap_or_else(Node::empty));
        }
        if cursor.eat("```") {
            cursor.eat_any(&["json", "JSON", "python"]);
            continue;
        }
        if Tag::eat_if(&mut cursor, Tag::is_framing).is_some()
            || found.is_some() && cursor.eat_any(&["}", "]", ";", ","])
        {
            continue;
        }
        if found.is_some() && !cursor.sees("{") {
            return Err(unexpected(cursor, "nothing after the arguments"));
        }
        let next = value(&mut cursor)?;
        // Streams that are joined badly put `{}` beside the arguments, or repeat them.
        match &found {
            Some(first) if *first == next || next == Node::empty() => {}
            Some(first) if *first != Node::empty() => {
                return Err(Fault::malformed(
                    "it holds two argument objects; make one call for each",
                ));
            }
            _ => found = Some(next),
        }
    }
}

pub fn unexpected(cursor: Cursor, expected: &str) -> Fault {
    match cursor.rest().trim_start() {
        "" => Fault::CutOff,
        rest => Fault::malformed(format!("expected {expected} at `{}`", excerpt(rest))),
    }
}

fn nested(cursor: &mut Cursor, depth: usize) -> Result<Node, Fault> {
    if depth > limits::DEPTH {
        return Err(Fault::TooDeep);
    }
    skip_filler(cursor);
    if cursor.sees("{{") {
        // Doubled braces, copied from a prompt that was a format string.
        cursor.bump();
        let inner = nested(cursor, depth + 1)?;
        cursor.skip_space();
        if cursor.eat("}") {
            Ok(inner)
        } else {
            Err(unexpected(*cursor, "`}`"))
        }
    } else if cursor.eat("{") {
        object(cursor, depth)
    } else if cursor.eat("[") {
        items(cursor, "]", depth).map(Node::Array)
    } else if cursor.eat("(") {
        let mut items = items(cursor, ")", depth)?;
        let is_tuple =
            items.len() != 1 || cursor.since(0)[..cursor.at - 1].trim_end().ends_with(',');
        Ok(if is_tuple {
            Node::Array(items)
        } else {
            items.remove(0)
        })
    } else if let Some(text) = string::read(cursor) {
        text.map(Node::String)
    } else {
        scalar(cursor)
    }
}

/// White space, comments, and line breaks that were escaped once too often.
fn skip_filler(cursor: &mut Cursor) {
    loop {
        cursor.take_while(|c| c.is_whitespace() || c == '\u{feff}');
        if cursor.eat_any(&["//", "# "]) {
            cursor.take_while(|c| c != '\n');
        } else if cursor.eat("/*") {
            if cursor.until("*/").is_none() {
                cursor.take_while(|_| true);
            }
        } else if !cursor.eat_any(&["\\n", "\\t", "\\r"]) {
            return;
        }
    }
}

fn object(cursor: &mut Cursor, depth: usize) -> Result<Node, Fault> {
    let mut members = Members::new();
    loop {
        skip_filler(cursor);
        if cursor.eat("}") {
            return Node::object(members);
        }
        let key = match string::read_key(cursor) {
            Some(key) => key?,
            None => match cursor.word() {
                "" => return Err(unexpected(*cursor, "a key or `}`")),
                word => word.to_owned(),
            },
        };
        skip_filler(cursor);
        if !cursor.eat_any(&[":", "=>", "="]) {
            return Err(unexpected(*cursor, "`:`"));
        }
        let value = nested(cursor, depth + 1)?;
        let may_go_on = matches!(value, Node::Number(_));
        members.push((key, value));
        let value_end = cursor.at;
        skip_filler(cursor);
        if cursor.eat(",") {
            continue;
        }
        // A forgotten last brace is told from a cut by what comes in its place.
        let only_brace_missing = cursor.at_end()
            && depth == 0
            && !may_go_on
            && cursor.since(value_end).trim().is_empty();
        if only_brace_missing
            || cursor.sees("```")
            || Tag::peek(*cursor).is_some_and(|tag| tag.is_closer())
        {
            return Node::object(members);
        }
        if cursor.at == value_end && !cursor.sees("}") {
            return Err(unexpected(*cursor, "`,` or `}`"));
        }
    }
}

fn items(cursor: &mut Cursor, closer: &str, depth: usize) -> Result<Vec<Node>, Fault> {
    let mut items = Vec::new();
    loop {
        skip_filler(cursor);
        if cursor.eat(closer) {
            return Ok(items);
        }
        items.push(nested(cursor, depth + 1)?);
        skip_filler(cursor);
        // Only before an object is a missing comma safe: `"a" "b"` and `1 000` may be one item.
        if !cursor.eat(",") && !cursor.sees(closer) && !cursor.sees("{") {
            return Err(unexpected(*cursor, &format!("`,` or `{closer}`")));
        }
    }
}

fn scalar(cursor: &mut Cursor) -> Result<Node, Fault> {
    let start = *cursor;
    match cursor.take_while(|c| c.is_alphanumeric() || "+-._".contains(c)) {
        "true" | "True" => Ok(Node::Bool(true)),
        "false" | "False" => Ok(Node::Bool(false)),
        "null" | "None" => Ok(Node::Null),
        word => match number(word) {
            Some(number) => Ok(Node::Number(number)),
            None if cursor.at_end() && start.at > 0 => Err(Fault::CutOff),
            None => Err(unexpected(start, "a JSON value")),
        },
    }
}

/// The JSON spelling of a number, which may have come as `+5` or `.5`.
fn number(word: &str) -> Option<String> {
    let (sign, digits) = match word.strip_prefix('-') {
        Some(digits) => ("-", digits),
        None => ("", word.strip_prefix('+').unwrap_or(word)),
    };
    let zero = if digits.starts_with('.') { "0" } else { "" };
    let spelled = format!("{sign}{zero}{digits}");
    spelled
        .parse::<serde_json::Number>()
        .is_ok()
        .then_some(spelled)
}
