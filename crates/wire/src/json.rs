//! Reading and patching the JSON that all three protocols share.

use serde_json::{Value, json};
use snaffle_core::{Call, Tool};

use crate::DecodeError;

/// Parses a body. Half of a surrogate pair, which JavaScript leaves when it cuts a string, reads as U+FFFD.
pub fn parse_json(bytes: &[u8]) -> Result<Value, DecodeError> {
    serde_json::from_slice(bytes)
        .or_else(|_| {
            serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(bytes)))
        })
        .map_err(|error| {
            DecodeError(format!(
                "the body is not JSON of at most 128 levels: {error}"
            ))
        })
}

fn without_lone_surrogates(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    let mut rest = text.trim_start_matches('\u{feff}');
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, is_lone) = match unit(rest) {
            Some(0xD800..=0xDBFF) if matches!(unit(&rest[6..]), Some(0xDC00..=0xDFFF)) => {
                (12, false)
            }
            Some(0xD800..=0xDFFF) => (6, true),
            _ => (rest.ceil_char_boundary(2), false),
        };
        mended.push_str(if is_lone { "\u{fffd}" } else { &rest[..length] });
        rest = &rest[length..];
    }
    mended + rest
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Sets a field, unless a peer sent something other than an object here.
pub(crate) fn set(object: &mut Value, name: &str, value: impl Into<Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(name.to_owned(), value.into());
    }
}

/// Takes a field out, and keeps the order of the others.
pub(crate) fn remove(object: &mut Value, name: &str) -> Value {
    object
        .as_object_mut()
        .and_then(|fields| fields.shift_remove(name))
        .unwrap_or_default()
}

/// Copies the fields that are not null.
pub(crate) fn merge(into: &mut Value, from: &Value) {
    let fields = from.as_object().into_iter().flatten();
    for (name, value) in fields.filter(|(_, value)| !value.is_null()) {
        set(into, name, value.clone());
    }
}

/// Copies fields under new names.
pub(crate) fn carry(into: &mut Value, from: &Value, names: &[(&str, &str)]) {
    for (old, new) in names.iter().filter(|(old, _)| !from[old].is_null()) {
        set(into, new, from[old].clone());
    }
}

pub(crate) fn append_string(object: &mut Value, name: &str, more: &str) {
    match object.get_mut(name) {
        Some(Value::String(text)) => text.push_str(more),
        _ => set(object, name, more),
    }
}

pub(crate) fn append_item(object: &mut Value, name: &str, item: Value) {
    match object.get_mut(name) {
        Some(Value::Array(items)) => items.push(item),
        _ => set(object, name, vec![item]),
    }
}

/// The text of a content field: a string, a list of parts, or null.
pub(crate) fn text_of(content: &Value) -> String {
    content
        .as_str()
        .map_or_else(|| text_of_parts(list(content)), str::to_owned)
}

pub(crate) fn text_of_parts(parts: &[Value]) -> String {
    parts
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Gives a content field new text. Images and cache marks stay where they are.
pub(crate) fn set_text(holder: &mut Value, field: &str, text: &str, part_type: &str) {
    let Some(Value::Array(parts)) = holder.get_mut(field) else {
        return set(holder, field, text);
    };
    let Some(last) = parts.iter().rposition(|part| part["text"].is_string()) else {
        return parts.push(json!({"type": part_type, "text": text}));
    };
    if let Some(added) = text.strip_prefix(&text_of_parts(parts)) {
        return append_string(&mut parts[last], "text", added);
    }
    set(&mut parts[last], "text", text);
    let later = parts.split_off(last);
    parts.retain(|part| !part["text"].is_string());
    parts.extend(later);
}

/// Adds a paragraph to a content field.
pub(crate) fn add_paragraph(holder: &mut Value, field: &str, paragraph: &str, part_type: &str) {
    let text = text_of(&holder[field]);
    let gap = match text.chars().last() {
        None => "",
        Some('\n') => "\n",
        Some(_) => "\n\n",
    };
    set_text(holder, field, &format!("{text}{gap}{paragraph}"), part_type);
}

/// A tool without a schema takes any object.
pub(crate) fn read_tool(name: &str, definition: &Value, schema_field: &str) -> Tool {
    let schema = Some(&definition[schema_field]).filter(|schema| schema.is_object());
    Tool::new(
        name,
        string(&definition["description"]),
        schema.cloned().unwrap_or_else(|| json!({"type": "object"})),
    )
}

/// Brings a definition in line with the harness's version of the tool, where the two differ.
pub(crate) fn amend_tool(definition: &mut Value, tool: &Tool, schema_field: &str) {
    if string(&definition["description"]) != tool.description {
        set(definition, "description", tool.description.as_str());
    }
    if definition[schema_field].is_object() {
        let mut schema = tool.parameters.clone();
        // A strict schema must require all of its properties, those that the harness has added too.
        if definition["strict"] == true {
            let names = tool.parameters["properties"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name);
            for added in
                names.filter(|name| definition[schema_field]["properties"].get(name).is_none())
            {
                if !list(&schema["required"]).contains(&json!(added)) {
                    append_item(&mut schema, "required", json!(added));
                }
            }
        }
        set(definition, schema_field, schema);
    }
}

pub(crate) fn read_call(id: &str, name: &str, arguments: &Value) -> Call {
    match arguments {
        Value::String(text) if !text.trim().is_empty() => Call::from_text(id, name, text),
        Value::String(_) | Value::Null => Call::new(id, name, json!({})),
        parsed => Call::new(id, name, parsed.clone()),
    }
}

/// Strict servers parse past arguments as an object. Anything else would fail every later request.
pub(crate) fn object_arguments(call: &Call) -> Value {
    let parsed = call
        .arguments
        .value()
        .filter(|arguments| arguments.is_object());
    parsed
        .cloned()
        .unwrap_or_else(|| json!({"malformed_arguments": call.arguments_text()}))
}

/// [`object_arguments`] as text, and as written if that is an object.
pub(crate) fn object_arguments_text(call: &Call) -> String {
    match call.arguments.value() {
        Some(Value::Object(_)) => call.arguments_text(),
        _ => object_arguments(call).to_string(),
    }
}
