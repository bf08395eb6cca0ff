//! Calls written as Python: `f(a=1)`, `[f(a=1), g()]` and Gemma's `print(f(a=1))`.

use std::cell::Cell;

use super::RawCall;
use super::block::Calls;
use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::node::{Loss, Members, Node};
use crate::schema::{Schema, has_type};
use crate::toolset::Toolset;
use crate::{lenient, limits};

const QUOTES: [&str; 2] = ["'", "\""];

/// The name of the first call, if one starts here.
pub fn starts(mut cursor: Cursor<'_>) -> Option<&str> {
    if cursor.eat("[") {
        cursor.skip_space();
        cursor.eat_any(&QUOTES);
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
    cursor
        .eat("(")
        .then(|| (name.strip_suffix(".call").unwrap_or(name), is_printed))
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
        let is_quoted = QUOTES.iter().any(|quote| cursor.sees(quote));
        calls.push(if is_quoted {
            quoted_call(tools, cursor)?
        } else {
            call(tools, cursor)?
        });
        cursor.skip_space();
        cursor.eat(",");
    }
    Err(Fault::TooMany)
}

/// A call that is an item in a list of strings.
fn quoted_call(tools: &Toolset, cursor: &mut Cursor) -> Result<RawCall, Fault> {
    let Node::String(text) = lenient::value(cursor)? else {
        return Err(Fault::NotCall);
    };
    let saw_end = Cell::new(false);
    let mut inner = Cursor::new(&text, 0, &saw_end);
    let found = call(tools, &mut inner).map_err(|_| Fault::NotCall)?;
    if inner.after_space().at_end() {
        Ok(found)
    } else {
        Err(Fault::NotCall)
    }
}

fn call(tools: &Toolset, cursor: &mut Cursor) -> Result<RawCall, Fault> {
    let (name, is_printed) = head(cursor).ok_or_else(|| lenient::unexpected(*cursor, "a call"))?;
    let mut named = Members::new();
    let mut unnamed = Vec::new();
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
    let schema = tools.resolve(name).map(|tool| tool.schema());
    let mut members = match (unnamed.as_slice(), schema.and_then(Schema::sole_parameter)) {
        ([], _) => Members::new(),
        ([Node::Object(members)], _) => members.clone(),
        ([value], Some(key)) => vec![(key.to_owned(), value.clone())],
        (values, _) => schema
            .and_then(|schema| by_position(values, schema, &named))
            .ok_or_else(|| Fault::malformed("every argument needs its name"))?,
    };
    members.extend(named);
    Ok(RawCall::new(name, &Node::object(members)?))
}

/// Names the values in the order of the schema's properties. That order is no signature, so their types must bear it
/// out: no value may also fit another of the places, or a required one that is still free.
fn by_position(values: &[Node], schema: Schema, named: &Members) -> Option<Members> {
    let declared = schema.property_names();
    let places = declared.get(..values.len())?;
    let is_free = |key: &&str| {
        places.contains(key) || schema.requires(key) && named.iter().all(|(given, _)| given != key)
    };
    let free: Vec<&str> = declared.iter().copied().filter(is_free).collect();
    let mut members = Members::new();
    for (place, node) in places.iter().zip(values) {
        let value = node.clone().into_value(&mut Loss::default());
        let fits = |key: &&&str| {
            let types = schema.property_types(key);
            types.is_empty() || has_type(&value, &types)
        };
        if !free.iter().filter(fits).eq([place]) {
            return None;
        }
        members.push(((*place).to_owned(), node.clone()));
    }
    Some(members)
}
