//! Calls written as ReAct lines: `Action:` and `Action Input:`.

use super::block::{self, Calls};
use super::{RawCall, envelope, python};
use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::lenient;
use crate::node::Node;
use crate::toolset::Toolset;

pub fn starts(tools: &Toolset, mut cursor: Cursor) -> bool {
    if !eat_label(&mut cursor, "Action") {
        return false;
    }
    cursor.skip_space();
    if cursor.sees("```") || envelope::starts(tools, cursor) {
        return true;
    }
    let is_no_action = |name: &str| ["none", "n/a"].contains(&name.to_lowercase().as_str());
    tool_name(&mut cursor).is_some_and(|name| {
        tools.offers(name)
            || !is_no_action(name) && eat_label(&mut cursor.after_space(), "Action Input")
    })
}

pub fn read(tools: &Toolset, cursor: &mut Cursor) -> Calls {
    eat_label(cursor, "Action");
    cursor.skip_space();
    if cursor.sees("```") || envelope::starts(tools, *cursor) {
        let calls = envelope::calls(tools, block::fenced(cursor, lenient::value)?, false)?;
        let is_answer = calls.iter().any(|call| call.name == "Final Answer");
        return if is_answer {
            Err(Fault::NotCall)
        } else {
            Ok(calls)
        };
    }
    if python::starts(*cursor).is_some() {
        return python::read(tools, cursor);
    }
    let name = tool_name(cursor).ok_or(Fault::NotCall)?;
    cursor.skip_space();
    if !eat_label(cursor, "Action Input") && !cursor.sees("{") {
        let takes_nothing = tools
            .resolve(name)
            .is_some_and(|tool| tool.schema().properties().is_empty());
        return match cursor.at_end() || cursor.sees("Observation:") {
            true if takes_nothing => Ok(vec![RawCall::new(name, &Node::empty())]),
            true => Err(Fault::malformed("`Action Input:` is missing")),
            false => Err(Fault::NotCall),
        };
    }
    Ok(vec![RawCall::new(name, &input(tools, cursor, name)?)])
}

fn input(tools: &Toolset, cursor: &mut Cursor, name: &str) -> Result<Node, Fault> {
    let next = cursor.after_space();
    if next.sees("{") || next.sees("```") {
        return block::fenced(cursor, lenient::value);
    }
    let line = cursor.take_while(|c| c != '\n').trim();
    let next = cursor.after_space();
    let is_whole = next.at_end() || next.sees("Observation");
    if is_whole && matches!(line, "" | "None" | "none" | "null" | "N/A") {
        return Ok(Node::empty());
    }
    let schema = tools.resolve(name).map(|tool| tool.schema());
    let names_a_key = |key: &&str| {
        line.strip_prefix(key)
            .is_some_and(|rest| rest.trim_start().starts_with([':', '=']))
    };
    let sole = schema
        .filter(|schema| is_whole && !schema.property_names().iter().any(names_a_key))
        .and_then(|schema| schema.sole_parameter());
    let key = sole.ok_or_else(|| Fault::malformed("`Action Input:` must be a JSON object"))?;
    let value = if line.starts_with(['"', '\'']) {
        lenient::whole(line)?
    } else {
        Node::String(line.to_owned())
    };
    Ok(Node::Object(vec![(key.to_owned(), value)]))
}

/// Consumes `Label:`, bold or not.
fn eat_label(cursor: &mut Cursor, label: &str) -> bool {
    let mut ahead = *cursor;
    ahead.eat("**");
    let found = ahead.eat(label) && ahead.eat_any(&["**:", ":"]);
    if found {
        ahead.take_while(|c| c == '*');
        *cursor = ahead;
    }
    found
}

fn tool_name<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    cursor.eat_any(&["`", "\""]);
    let name = cursor.name()?;
    cursor.eat_any(&["`", "\""]);
    Some(name)
}
