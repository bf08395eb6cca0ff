//! Calls written as Python: `f(a=1)`, `[f(a=1), g()]` and Gemma's `print(f(a=1))`.

use super::RawCall;
use super::block::Calls;
use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::node::{Members, Node};
use crate::toolset::Toolset;
use crate::{lenient, limits};

/// The name of the first call, if one starts here.
pub fn starts(mut cursor: Cursor<'_>) -> Option<&str> {
    if cursor.eat("[") {
        cursor.skip_space();
    }
    head(&mut cursor).map(|(name, _)| name)
}

/// Consumes `name(`, and says whether `print(` came first.
fn head<'a>(cursor: &mut Cursor<'a>) -> Option<(&'a str, bool)> {
    let mut inner = *cursor;
    let is_printed = inner.eat("print(") && { inner }.name().is_some_and(|name| {
        inner.at += name.len();
        inner.sees("(")
    });
    if is_printed {
        cursor.eat("print(");
    }
    let name = cursor.name()?;
    // Llama's built-in tools are called as `brave_search.call(...)`.
    cursor.eat("(").then(|| (name.strip_suffix(".call").unwrap_or(name), is_printed))
}

pub fn read(tools: &Toolset, cursor: &mut Cursor) -> Calls {
    if !cursor.eat("[") {
        return Ok(vec![call(tools, cursor)?]);
    }
    let mut calls = Vec::new();
    while calls.len() <= limits::CALLS {
        cursor.skip_space();
        if cursor.eat("]") {
            return Ok(calls);
        }
        calls.push(call(tools, cursor)?);
        cursor.skip_space();
        cursor.eat(",");
    }
    Err(Fault::TooMany)
}

fn call(tools: &Toolset, cursor: &mut Cursor) -> Result<RawCall, Fault> {
    let (name, is_printed) = head(cursor).ok_or_else(|| lenient::unexpected(*cursor, "a call"))?;
    let (mut named, mut unnamed) = (Members::new(), Vec::new());
    loop {
        cursor.skip_space();
        if cursor.eat(")") {
            break;
        }
        let mut ahead = *cursor;
        let key = ahead.word();
        ahead.skip_space();
        if !key.is_empty() && ahead.eat_any(&["=", ":"]) {
            *cursor = ahead;
            named.push((key.to_owned(), lenient::value(cursor)?));
        } else {
            cursor.eat("**");
            unnamed.push(lenient::value(cursor)?);
        }
        cursor.skip_space();
        if !cursor.eat(",") && !cursor.sees(")") {
            return Err(lenient::unexpected(*cursor, "`,` or `)`"));
        }
    }
    if is_printed {
        cursor.skip_space();
        if !cursor.eat(")") {
            return Err(lenient::unexpected(*cursor, "`)`"));
        }
    }
    let sole = tools.resolve(name).and_then(|tool| tool.schema().sole_parameter());
    match (unnamed.pop(), sole) {
        (None, _) => {}
        (Some(Node::Object(members)), _) if unnamed.is_empty() => named.extend(members),
        (Some(value), Some(key)) if unnamed.is_empty() => named.insert(0, (key.to_owned(), value)),
        // The order of a schema's properties is no signature.
        _ => return Err(Fault::malformed("every argument needs its name")),
    }
    Ok(RawCall::new(name, &Node::object(named)?))
}
