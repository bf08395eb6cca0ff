//! Frees arguments that were encoded or wrapped more than once.

use serde_json::{Map, Value};

use crate::fault::excerpt;
use crate::lenient;
use crate::names;
use crate::node::Loss;
use crate::toolset::Tool;

const WRAPPERS: [&str; 8] = [
    "arguments",
    "args",
    "parameters",
    "params",
    "input",
    "kwargs",
    "properties",
    "tool_input",
];
const MOST_LAYERS: usize = 5;

/// Returns an object, or the reason why there is none.
pub fn arguments(
    mut value: Value,
    tool: &Tool,
    loss: &mut Loss,
    changes: &mut Vec<String>,
) -> Result<Value, String> {
    for _ in 0..MOST_LAYERS {
        let (inner, change) = match &value {
            Value::Null => (Value::Object(Map::new()), "read null as no arguments"),
            Value::String(text)
                if text.trim().is_empty() || text.trim_start().starts_with(['{', '"']) =>
            {
                let inner = lenient::arguments(text).map_err(|fault| fault.reason())?;
                (
                    inner.into_value(loss),
                    "decoded arguments that were encoded twice",
                )
            }
            Value::Array(items) => match items.as_slice() {
                [] => (
                    Value::Object(Map::new()),
                    "read an empty list as no arguments",
                ),
                [only @ Value::Object(_)] => (only.clone(), "took the arguments out of a list"),
                _ => break,
            },
            Value::Object(members) => match wrapped(members, tool) {
                Some(inner) => (inner.clone(), "took the arguments out of a wrapper"),
                None => break,
            },
            _ => break,
        };
        value = inner;
        changes.push(change.to_owned());
    }
    if value.is_object() {
        return Ok(value);
    }
    Err(format!(
        "The arguments of `{}` must be a JSON object, not {}.",
        tool.name,
        excerpt(&value.to_string())
    ))
}

/// The content of a wrapper that holds nothing else but this tool's own name.
fn wrapped<'a>(members: &'a Map<String, Value>, tool: &Tool) -> Option<&'a Value> {
    let is_label = |key: &str, value: &Value| match key {
        "name" | "tool" | "function" | "tool_name" => value
            .as_str()
            .is_some_and(|name| names::undecorated(name) == tool.name),
        "type" => value == "function",
        _ => false,
    };
    let (key, inner) = names::only(members.iter().filter(|(key, value)| !is_label(key, value)))?;
    let is_wrapper = WRAPPERS.contains(&key.as_str()) || *key == tool.name;
    let holds_object = inner.is_object()
        || inner
            .as_str()
            .is_some_and(|text| text.trim_start().starts_with('{'));
    (is_wrapper && holds_object && !tool.schema().property_names().contains(&key.as_str()))
        .then_some(inner)
}
