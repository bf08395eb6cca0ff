//! Ids and names in the narrowest form that any server demands.

use std::borrow::Cow;

use serde_json::Value;

use super::{conversation, hash, items};

const MAX_NAME_BYTES: usize = 64;
const ID_LETTERS: usize = 9;

/// Mistral takes exactly nine letters or digits.
pub(super) fn shorten_ids(body: &mut Value) {
    let shorten = |id: Option<&mut Value>| {
        if let Some(Value::String(id)) = id
            && (id.len() != ID_LETTERS || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        {
            *id = format!("{:09x}", hash(id) % (1 << 36));
        }
    };
    for message in items(body, "messages") {
        shorten(message.get_mut("tool_call_id"));
        for call in items(message, "tool_calls") {
            shorten(call.get_mut("id"));
        }
    }
}

/// The name under which a strict server is shown a tool. The hash keeps names apart that differ only in what is lost.
pub fn plain_tool_name(name: &str) -> Cow<'_, str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
    if name.len() <= MAX_NAME_BYTES && name.chars().all(is_plain) {
        return name.into();
    }
    let plain: String = name
        .chars()
        .map(|letter| if is_plain(letter) { letter } else { '_' })
        .collect();
    // The end of a long name says what the tool does, and the start only where it is from.
    let end = &plain[plain.len().saturating_sub(MAX_NAME_BYTES - 8)..];
    format!("t{:06x}_{end}", hash(name) % (1 << 24)).into()
}

pub(super) fn make_tool_names_plain(body: &mut Value) {
    for tool in items(body, "tools").iter_mut() {
        rename(tool);
    }
    if let Some(choice) = body.get_mut("tool_choice") {
        rename(choice);
    }
    for item in conversation(body) {
        rename(item);
        for list in ["tool_calls", "content"] {
            for part in items(item, list).iter_mut() {
                rename(part);
            }
        }
    }
}

fn rename(holder: &mut Value) {
    let holder = if holder["function"].is_object() {
        &mut holder["function"]
    } else {
        holder
    };
    if let Some(Value::String(name)) = holder.get_mut("name") {
        *name = plain_tool_name(name).into_owned();
    }
}
