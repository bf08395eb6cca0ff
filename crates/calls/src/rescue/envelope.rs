//! Calls written as JSON: a name and arguments under any of their usual keys.

use super::RawCall;
use super::block::Calls;
use crate::cursor::Cursor;
use crate::fault::{Fault, excerpt};
use crate::limits;
use crate::node::{Members, Node};
use crate::toolset::Toolset;

const NAMES: [&str; 8] = [
    "name",
    "tool",
    "tool_name",
    "toolName",
    "function",
    "function_name",
    "action",
    "recipient_name",
];
const ARGUMENTS: [&str; 10] = [
    "arguments",
    "parameters",
    "args",
    "params",
    "input",
    "action_input",
    "tool_input",
    "tool_args",
    "tool_arguments",
    "kwargs",
];
const CONTAINERS: [&str; 8] = [
    "tool_calls",
    "tool_call",
    "function_call",
    "functionCall",
    "function_calls",
    "tool_uses",
    "tool_use",
    "function",
];
/// Keys beside a call that carry nothing for the tool.
const LABELS: [&str; 6] = ["id", "type", "index", "call_id", "tool_call_id", "role"];
const REMARKS: [&str; 4] = ["thought", "thoughts", "reasoning", "content"];

/// Whether the JSON here begins like a call. Data is told apart early, so that it can stream.
pub fn starts(tools: &Toolset, mut cursor: Cursor) -> bool {
    cursor.eat("[");
    cursor.skip_space();
    if !cursor.eat("{") {
        return false;
    }
    loop {
        let key = token(&mut cursor);
        if !cursor.eat(":") {
            return false;
        }
        cursor.skip_space();
        if cursor.sees("{") || cursor.sees("[") {
            return CONTAINERS.contains(&key)
                || ARGUMENTS.contains(&key)
                || tools.exact(key).is_some();
        }
        if NAMES.contains(&key) {
            return tools.offers(token(&mut cursor));
        }
        if !LABELS.contains(&key) {
            return ARGUMENTS.contains(&key) || REMARKS.contains(&key);
        }
        token(&mut cursor);
        if !cursor.eat(",") {
            return false;
        }
    }
}

/// A key or a short value, quoted or not.
fn token<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let is_quote = |c| "\"'“”".contains(c);
    cursor.skip_space();
    cursor.take_while(is_quote);
    let token = cursor.name().unwrap_or_default();
    cursor.take_while(is_quote);
    cursor.skip_space();
    token
}

pub fn calls(tools: &Toolset, node: Node, is_marked: bool) -> Calls {
    match node {
        Node::Object(members) => object(tools, members, is_marked),
        Node::Array(items) if items.len() > limits::CALLS => Err(Fault::TooMany),
        Node::Array(items) if !items.is_empty() => {
            let lists: Result<Vec<_>, _> = items
                .into_iter()
                .map(|item| calls(tools, item, is_marked))
                .collect();
            Ok(lists?.concat())
        }
        _ => Err(Fault::NotCall),
    }
}

fn object(tools: &Toolset, mut members: Members, is_marked: bool) -> Calls {
    let is_aside = |(key, _): &(String, Node)| {
        LABELS.contains(&key.as_str()) || REMARKS.contains(&key.as_str())
    };
    let Some(Node::String(name)) = take(&mut members, &NAMES, |value| {
        matches!(value, Node::String(_))
    }) else {
        members.retain(|member| !is_aside(member));
        return match <[_; 1]>::try_from(members) {
            // Apertus writes the name as the only key.
            Ok([(key, inner @ Node::Object(_))]) if tools.exact(&key).is_some() => {
                Ok(vec![RawCall::new(&key, &inner)])
            }
            Ok([(key, inner)]) if CONTAINERS.contains(&key.as_str()) => {
                calls(tools, inner, is_marked)
            }
            Ok([(key, inner @ Node::Object(_))])
                if is_marked && !ARGUMENTS.contains(&key.as_str()) =>
            {
                Ok(vec![RawCall::new(&key, &inner)])
            }
            _ if is_marked => Err(Fault::malformed("it has no `name`")),
            _ => Err(Fault::NotCall),
        };
    };
    let tool = tools.resolve(&name);
    let declared = tool
        .map(|tool| tool.schema().property_names())
        .unwrap_or_default();
    let is_declared = |key: &str| declared.contains(&key);
    let is_flat = !members.is_empty() && members.iter().all(|(key, _)| is_declared(key));
    let wrapped = take(&mut members, &ARGUMENTS, |value| {
        !is_flat || matches!(value, Node::Object(_))
    });
    // A label that is also a parameter may be a misplaced argument, unless it is a call's own id.
    let is_own = |key: &str| wrapped.is_some() && LABELS.contains(&key);
    members.retain(|member| !is_aside(member) || is_declared(&member.0) && !is_own(&member.0));
    let arguments = match (wrapped, members.first()) {
        (Some(arguments), None) if !is_declaration(&arguments, &declared) => arguments,
        (Some(_), Some((key, _))) if is_marked && key != "description" => {
            return Err(Fault::malformed(format!(
                "`{}` stands outside the arguments",
                excerpt(key)
            )));
        }
        (None, _) if is_marked => Node::Object(members),
        _ => return Err(Fault::NotCall),
    };
    // LangChain's agents give a lone parameter as plain text.
    let arguments = match (
        arguments,
        tool.and_then(|tool| tool.schema().sole_parameter()),
    ) {
        (Node::String(text), Some(key))
            if !text.is_empty() && !text.trim_start().starts_with(['{', '"']) =>
        {
            Node::Object(vec![(key.to_owned(), Node::String(text))])
        }
        (arguments, _) => arguments,
    };
    Ok(vec![RawCall::new(&name, &arguments)])
}

fn take(members: &mut Members, keys: &[&str], wanted: impl Fn(&Node) -> bool) -> Option<Node> {
    let place = keys.iter().find_map(|key| {
        members
            .iter()
            .position(|(other, value)| other == key && wanted(value))
    })?;
    Some(members.remove(place).1)
}

/// Whether these "arguments" are the tool's schema, echoed back.
fn is_declaration(arguments: &Node, declared: &[&str]) -> bool {
    let Node::Object(members) = arguments else {
        return false;
    };
    let has = |wanted: &str| members.iter().any(|(key, _)| key == wanted);
    has("type") && has("properties") && !declared.contains(&"properties")
}
